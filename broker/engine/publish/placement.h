#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "broker/engine/lane/queue.h"

namespace holler::engine {

// Where one message goes.
struct Placement {
  const std::vector<Queue*>& queues;
  bool to_subscribers = false;
  bool to_history = false;

  bool is_durable() const { return to_history || std::ranges::any_of(queues, &Queue::is_durable); }
};

// Why a command, or one message of it, cannot be finished now. With none of these, it was.
struct Obstacle {
  enum class Retry : std::uint8_t {
    kNever,
    kNextGroup,
    kSoon,  // It waits for the other lane.
    kInDurableLane,
    kInMemoryLane,
    kWithOutputBudget,
  };

  Refusal refusal;
  std::optional<Shortage> shortage;  // It is refused only for want of this room.
  bool is_too_large = false;         // It is refused because no store in memory could ever hold it.
  Retry retry = Retry::kNever;       // It is not refused, but must run again.

  explicit operator bool() const { return refusal || retry != Retry::kNever; }
};

}  // namespace holler::engine
