#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include "broker/core/message/delivery.h"
#include "broker/net/events.h"
#include "broker/net/loop.h"
#include "broker/server/settings.h"
#include "broker/server/shards/stats.h"

namespace holler::server {

// A client's id names its shard, so any thread knows where to send something for it.
constexpr core::ClientId make_client_id(std::size_t shard, std::uint64_t serial) {
  return serial * kMaxShards + shard;
}
constexpr std::size_t shard_of(core::ClientId id) { return id % kMaxShards; }

// The basics that every part of a shard needs. Other threads only read `stats` and use `waker`.
struct ShardContext {
  ShardContext(const Settings& all_settings, std::size_t own_index)
      : settings(all_settings), index(own_index) {}

  const Settings& settings;
  const std::size_t index;
  net::Loop loop;
  net::Waker waker{loop};
  // In a round, each connection that has output is written to once, and each client gets one work
  // budget. With very many connections a round takes several loop iterations.
  std::uint64_t round = 1;
  std::optional<std::chrono::steady_clock::time_point> drain_ends;  // Set once it is draining.
  bool is_stopping = false;
  Stats stats;
};

using ShardContexts = std::deque<ShardContext>;

inline void wake_all(const ShardContexts& shards) {
  for (const ShardContext& shard : shards) shard.waker.wake();
}

}  // namespace holler::server
