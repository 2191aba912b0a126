#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "broker/cluster/entry.h"
#include "broker/engine/api/commands.h"
#include "broker/net/events.h"
#include "broker/server/shards/shard_context.h"
#include "broker/server/storage/storage_link.h"

namespace holler::server {

// Copies the other brokers' messages into this broker's in-memory queues. Their publishers cannot
// be made to wait, so what storage does not take in time is dropped and counted.
class QueueRelay {
 public:
  QueueRelay(ShardContext& shard, StorageLink& storage);

  void add(const cluster::Entry& entry, std::size_t batch);
  void send();
  // Whether reading from the cluster should pause. If so, the loop is woken to ask again.
  bool must_wait();

 private:
  using Clock = std::chrono::steady_clock;

  void count_lost(std::uint64_t count);

  ShardContext& shard_;
  StorageLink& storage_;
  const std::size_t capacity_;
  engine::Publish unsent_;
  std::size_t unsent_bytes_ = 0;
  std::size_t unanswered_bytes_ = 0;
  Clock::time_point wait_until_;
  Clock::time_point next_warning_;
  net::Timer timer_;
};

}  // namespace holler::server
