#pragma once

#include <cstddef>
#include <deque>
#include <set>
#include <utility>

#include "broker/engine/api/types.h"

namespace holler::engine {

struct Queue;

// Which queues of a lane the dispatcher must look at, and when. An idle queue is in none of its
// lists, and so costs no time.
class QueueSchedule {
 public:
  // Which lists a queue is in. The queue holds this, so that they need not be searched.
  struct Membership {
    Time wake_time = Time::max();
    bool is_ready = false;
    bool waits_for_output = false;
  };

  void wake(Queue& queue);
  // Replaces any time that was set before. Time::max() is never.
  void wake_at(Queue& queue, Time time);
  void wake_due(Time now);
  std::size_t ready_count() const { return ready_.size(); }
  Queue& take_ready();

  // For a queue that has jobs and consumers, but found the output budget used up.
  void wait_for_output(Queue& queue);
  bool has_output_waiters() const { return !waiting_for_output_.empty(); }
  Queue& take_output_waiter();

  void remove(Queue& queue);
  Time next_run(Time now) const;

 private:
  std::deque<Queue*> ready_;
  std::deque<Queue*> waiting_for_output_;
  std::set<std::pair<Time, Queue*>> wake_times_;
};

}  // namespace holler::engine
