#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "broker/auth/access.h"
#include "broker/cluster/settings.h"
#include "broker/core/limits.h"
#include "broker/engine/api/limits.h"
#include "broker/net/network.h"
#include "broker/server/flow/ticks.h"

namespace holler::server {

constexpr std::size_t kMaxShards = 256;

// Fixed before the first shard starts.
struct Settings {
  core::Limits limits;
  engine::Caps queue_caps;
  SlowReaderLimits slow_readers;
  auth::Access access;  // As of the start; Broker::set_access replaces it.

  std::vector<net::Network> trusted_proxies;
  cluster::Settings cluster;
  std::size_t threads = 1;
  std::size_t password_threads = 1;
  std::size_t max_connections = 100'000;
  std::size_t max_namespaces = 100;  // Up to which a broker with no users makes them.
  core::Duration shutdown_timeout = std::chrono::seconds(5);
  core::Duration login_timeout = std::chrono::seconds(30);
  std::function<void(std::string_view)> warn;    // Called on any thread; must not block.
  std::function<void(std::string_view)> inform;  // The same.
};

}  // namespace holler::server
