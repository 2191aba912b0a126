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
  // None if the proxy speaks for itself, as in a health check, or for a client without TCP.
  std::optional<Address> client;
};

// `bytes` are a connection's first, and may go on beyond the header.
ProxyHeader parse_proxy_header(std::string_view bytes);

}  // namespace holler::net
