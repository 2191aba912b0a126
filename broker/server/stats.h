#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "broker/session/admin.h"

namespace holler::server {

// Written by one thread and read by any, which needs no locked instruction.
class Counter {
 public:
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }
  void set(std::uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  void add(std::uint64_t amount = 1) { set(get() + amount); }
  void subtract(std::uint64_t amount = 1) { set(get() - amount); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

// One shard's part of the broker's figures, aligned so that no two shards share a cache line.
struct alignas(64) Stats {
  Counter connections;
  Counter connections_total;
  Counter subscriptions;
  Counter paused_publishers;
  Counter slow_consumers;
  Counter login_failures;
  Counter memory_input;
  Counter memory_subscriptions;
  Counter memory_backlog;
  Counter memory_stored_output;  // The part of memory_backlog that came from storage.
  Counter memory_unwritten;      // Commands that storage has not answered.
  Counter memory_blocked;        // The part of those that waits for room in a store.
  Counter unblockings;           // How often such commands have gone on.
  Counter messages_in;
  Counter messages_out;
  Counter bytes_in;
  Counter bytes_out;
  Counter cluster_jobs_lost;
};

using session::Statistic;

}  // namespace holler::server
