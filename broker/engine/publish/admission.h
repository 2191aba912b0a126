#pragma once

#include <cstddef>

#include "broker/engine/dispatch/dispatcher.h"
#include "broker/engine/publish/placement.h"

namespace holler::engine {

std::size_t stored_size(const OwnedMessage& message);

// The room that some messages take in each store.
struct RoomNeeded {
  void add(const Placement& placement, std::size_t message_size);
  // The same commit removes so many bytes from the lane's store, which these messages replace.
  void take_off(const Lane& lane, std::size_t freed);

  const core::Namespace* ns = nullptr;  // All of them are in this one. Null if there are none.
  std::size_t durable_bytes = 0;
  std::size_t memory_bytes = 0;
  const Queue* last_in_memory = nullptr;  // For naming in an error.
  PerLane<bool> replaces{};               // As in Shortage.
};

// Decides whether queues are below their limits, and whether the namespace and the stores have
// room.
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
  Obstacle check_room(const Placement& placement, const OwnedMessage& message);
  // Only the second half of that.
  Obstacle check_stores(const RoomNeeded& needed);

  std::size_t memory_limit() const { return memory_limit_; }

 private:
  Obstacle check_caps(const RoomNeeded& needed);

  Dispatcher& dispatcher_;
  Lane& memory_;
  Lane& durable_lane_;
  const std::size_t memory_limit_;
};

}  // namespace holler::engine
