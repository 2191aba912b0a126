#pragma once

#include <set>

#include "broker/engine/lane/queue.h"

namespace holler::engine {

// Finds the queues that are to be deleted because their last consumer has gone, or because they
// have not been used for too long. Such a queue stays until its dead letters have left.
class AutoDelete {
 public:
  static void note_use(Queue& queue);
  void note_consumer_left(Queue& queue);
  // It is not to be deleted for the consumers that it has lost so far.
  void cancel(Queue& queue);
  // Called whenever the queue is served. Returns when to call it again.
  Time check(Queue& queue);

  bool has_due(const Lane& lane) const { return !due_[lane].empty(); }
  // Null if there is none.
  Queue* take_due(const Lane& lane);

 private:
  PerLane<std::set<Queue*>> due_;
};

}  // namespace holler::engine
