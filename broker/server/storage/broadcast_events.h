#pragma once

#include <cstdint>

#include "broker/engine/api/events.h"
#include "broker/pubsub/router.h"
#include "broker/server/cluster/cluster_view.h"
#include "broker/server/memory/memory_budget.h"
#include "broker/server/memory/memory_throttle.h"
#include "broker/server/shards/stats.h"

namespace holler::server {

class ClientTable;

// Handles the storage events that every shard gets: live messages that went by way of storage, and
// changes to which topics are stored.
class BroadcastEvents {
 public:
  BroadcastEvents(ShardContext& shard, pubsub::Router& router, ClusterView& cluster,
                  ClientTable& clients, const MemoryBudget& memory, MemoryThrottle& throttle)
      : shard_(shard),
        router_(router),
        cluster_(cluster),
        clients_(clients),
        memory_(memory),
        throttle_(throttle) {}

  void begin_event_batch() { --shared_id_; }
  void receive(core::ClientId publisher, const engine::LiveMessage& live);
  void receive(core::ClientId none, const engine::FeedMessages& feed);
  void receive(core::ClientId /*none*/, const engine::MarkCut& mark) { cluster_.mark_cut(mark); }
  void receive(core::ClientId /*none*/, const engine::FindSubscribers& question) {
    cluster_.find_subscribers(question);
  }
  void receive(core::ClientId /*none*/, const engine::PatternChanged& change) {
    router_.apply(change);
  }

 private:
  void deliver(core::NamespaceIndex ns, core::ClientId publisher, const store::KeptMessage& kept);

  ShardContext& shard_;
  pubsub::Router& router_;
  ClusterView& cluster_;
  ClientTable& clients_;
  const MemoryBudget& memory_;
  MemoryThrottle& throttle_;
  std::uint64_t shared_id_ = UINT64_MAX;  // The same on every shard, for one batch of events.
};

}  // namespace holler::server
