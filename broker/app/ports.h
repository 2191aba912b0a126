#pragma once

#include <vector>

#include "broker/app/log.h"
#include "broker/app/settings/options.h"
#include "broker/net/handles.h"
#include "broker/net/socket.h"
#include "broker/session/protocol.h"

namespace holler::app {

// A protocol's listening sockets, one for each address of the host.
struct ListeningPort {
  session::OpenPort info;
  net::Address address;  // Of the first socket.
  std::vector<net::Descriptor> sockets;
};

// Opens every port that is not off. Throws an error message for the user.
std::vector<ListeningPort> open_ports(const Options& options,
                                      const std::vector<net::Address>& addresses);

// Logs each port. The line protocol's comes last, and tells a script that the broker is ready.
void announce(const std::vector<ListeningPort>& ports, const Options& options, Log& log);

}  // namespace holler::app
