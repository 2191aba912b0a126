#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "broker/net/socket.h"

namespace holler::net {

// What a load balancer sends ahead of a client's bytes, in version 1 or 2 of HAProxy's PROXY
// protocol.
struct ProxyHeader {
  enum class Kind : std::uint8_t { kNeedMore, kComplete, kMalformed };

  static constexpr std::size_t kLargest = 4096;

  Kind kind = Kind::kNeedMore;
  std::size_t size = 0;
  // Empty for the proxy's own connections, such as health checks, and for non-TCP clients.
  std::optional<Address> client;
};

// `bytes` are the start of a connection's input, and may extend beyond the header.
ProxyHeader parse_proxy_header(std::string_view bytes);

}  // namespace holler::net
