#pragma once

#include <memory>
#include <optional>
#include <string>

#include "broker/net/framing.h"
#include "broker/net/handles.h"
#include "broker/net/socket.h"

namespace holler::net {

// A socket that has finished any TLS handshake, ready to become a Connection of the same loop.
struct Stream {
  Handle<bufferevent> events;  // May hold input already.
  std::string certified_name;  // The common name in a verified client certificate.
  std::unique_ptr<Framing> framing;
  bool input_ended = false;
  std::optional<Address> proxied_for;  // The client, if a proxy has named it.
};

}  // namespace holler::net
