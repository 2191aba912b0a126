#pragma once

#include <cstddef>

#include "broker/engine/dispatch/dispatcher.h"
#include "broker/engine/publish/placement.h"

namespace holler::engine {

// The room that some messages take in each store.
struct RoomNeeded {
  void add(const Placement& placement, std::size_t message_size);

  std::size_t durable_bytes = 0;
  std::size_t memory_bytes = 0;
  const Queue* last_in_memory = nullptr;  // For naming in an error.
};

// Decides whether queues are below their limits, and whether the stores have room.
class Admission {
 public:
  Admission(Dispatcher& dispatcher, Lane& memory, Lane& durable_lane, std::size_t memory_limit)
      : dispatcher_(dispatcher),
        memory_(memory),
        durable_lane_(durable_lane),
        memory_limit_(memory_limit) {}

  // Whether the queue takes so many more jobs, with such payloads. A publisher is also refused for
  // its stuck dead letters, which could otherwise pile up without limit.
  Refusal check_limit(Queue& queue, Amount more, bool counts_stuck = true);
  Obstacle check_room(const RoomNeeded& needed);
  Obstacle check_room(const Placement& placement, std::size_t message_size);

  std::size_t memory_limit() const { return memory_limit_; }

 private:
  Dispatcher& dispatcher_;
  Lane& memory_;
  Lane& durable_lane_;
  const std::size_t memory_limit_;
};

}  // namespace holler::engine
