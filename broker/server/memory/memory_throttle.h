#pragma once

#include <vector>

#include "broker/core/message/delivery.h"
#include "broker/net/events.h"
#include "broker/server/memory/memory_budget.h"

namespace holler::server {

class ClientTable;

// Keeps one shard's clients paused while backlogs, other shards or the cluster can take no more.
class MemoryThrottle {
 public:
  MemoryThrottle(net::Loop& loop, ClientTable& clients, const MemoryBudget& memory);

  // Does nothing if the client is closed, is on another shard, or is already paused for this.
  void pause(core::ClientId client);
  // Called at the end of each loop iteration. Returns whether it resumed any client.
  bool resume_if_room();
  bool has_waiters() const { return !paused_.empty(); }

 private:
  ClientTable& clients_;
  const MemoryBudget& memory_;
  std::vector<core::ClientId> paused_;
  net::Timer timer_;  // Wakes the loop, because another shard may have freed the memory.
};

}  // namespace holler::server
