#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/text/units.h"
#include "broker/net/network.h"
#include "broker/session/protocol.h"

namespace holler::http {

struct Settings {
  // Null if no protocol is offered over WebSocket at `path`.
  const session::WebSocketEndpoint* find_websocket(std::string_view path) const {
    const auto found =
        std::ranges::find(listeners.websockets, path, &session::WebSocketEndpoint::path);
    return found == listeners.websockets.end() ? nullptr : &*found;
  }
  // How often a silent stream is written to: well within the minute after which proxies close it.
  core::Duration keep_alive_interval() const {
    return std::min<core::Duration>(timeout, std::chrono::seconds(15));
  }

  std::vector<std::string> origins;   // Other sites whose pages may use the broker.
  std::vector<std::string> hosts;     // Names, besides localhost, that work without a login.
  std::vector<net::Network> proxies;  // Their X-Forwarded fields are trusted.
  core::Duration timeout = std::chrono::seconds(30);
  session::Listeners listeners;  // The whole broker's, for /v1/me and WebSocket upgrades.
};

}  // namespace holler::http
