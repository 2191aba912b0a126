#pragma once

#include <string>
#include <vector>

#include "broker/core/text/units.h"
#include "broker/net/network.h"
#include "broker/session/protocol.h"

namespace holler::http {

struct Settings {
  std::vector<std::string> origins;   // Other sites whose pages may use the broker.
  std::vector<std::string> hosts;     // Names, besides localhost, that work without a login.
  std::vector<net::Network> proxies;  // Their X-Forwarded fields are trusted.
  core::Duration timeout = std::chrono::seconds(30);
  session::Listeners listeners;  // The whole broker's, for /v1/me and WebSocket upgrades.
};

}  // namespace holler::http
