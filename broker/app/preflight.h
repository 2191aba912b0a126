#pragma once

#include <memory>
#include <string>
#include <vector>

#include "broker/app/settings/options.h"
#include "broker/net/socket.h"
#include "broker/net/tls/tls.h"

namespace holler::app {

// The checks that need neither a port nor the data directory, and what they load. The constructor
// throws an error message for the user.
struct Preflight {
  explicit Preflight(const Options& options);

  std::vector<net::Address> addresses;  // Of the host to listen on.
  std::vector<std::string> warnings;
  std::unique_ptr<net::TlsContext> tls;  // Null without TLS.
};

}  // namespace holler::app
