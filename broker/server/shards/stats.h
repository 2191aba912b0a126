#pragma once

#include "broker/pubsub/counters.h"

namespace holler::server {

using pubsub::Counter;

// One shard's counters, aligned so that no two shards share a cache line.
struct alignas(64) Stats {
  pubsub::CounterTable routed;
  Counter connections;
  Counter connections_total;
  Counter paused_publishers;
  Counter slow_consumers;
  Counter login_failures;

  Counter memory_input;
  Counter memory_subscriptions;
  Counter memory_backlog;
  Counter memory_stored_output;    // The part of memory_backlog that came from storage.
  Counter memory_pending_storage;  // Commands that storage has not answered.
  Counter memory_blocked;          // The part of those that waits for room in a store.
  Counter memory_blocked_at_caps;  // The part that waits for room in a namespace instead.
  Counter unblockings;             // How often such commands have continued.
  // All shards share the live messages that come from storage, which stay in memory until the last
  // shard has released them. Both are running totals of their bytes.
  Counter stored_bytes_delivered;
  Counter stored_bytes_released;
};

}  // namespace holler::server
