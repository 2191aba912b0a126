#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "broker/core/text/units.h"
#include "broker/net/network.h"

namespace holler::http {

struct OpenPort {
  std::string service;
  std::uint16_t number = 0;
  bool tls = false;
};

struct Settings {
  std::vector<std::string>
      origins;  // Web pages elsewhere that may use the broker, as browsers name them.
  std::vector<std::string> hosts;     // Names, besides localhost, that work without a login.
  std::vector<net::Network> proxies;  // Their X-Forwarded fields count.
  core::Duration timeout = std::chrono::seconds(30);
  std::vector<OpenPort> ports;  // The broker's, for /v1/me.
};

}  // namespace holler::http
