#pragma once

#include <algorithm>
#include <vector>

#include "broker/engine/lane/queue.h"

namespace holler::engine {

// Where one message goes.
struct Placement {
  const core::Namespace& ns;
  const std::vector<Queue*>& queues;
  bool to_subscribers = false;
  bool to_history = false;

  bool is_durable() const { return to_history || std::ranges::any_of(queues, &Queue::is_durable); }
};

}  // namespace holler::engine
