#include "broker/engine/lane/queue_schedule.h"

#include "broker/engine/lane/queue.h"

namespace holler::engine {

void QueueSchedule::wake(Queue& queue) {
  if (queue.is_dropped) return;
  if (!std::exchange(queue.schedule.is_ready, true)) ready_.push_back(&queue);
}

void QueueSchedule::wake_at(Queue& queue, Time time) {
  if (time == queue.schedule.wake_time) return;
  wake_times_.erase({std::exchange(queue.schedule.wake_time, time), &queue});
  if (time != Time::max()) wake_times_.emplace(time, &queue);
}

void QueueSchedule::wake_due(Time now) {
  while (!wake_times_.empty() && wake_times_.begin()->first <= now) {
    Queue& queue = *wake_times_.begin()->second;
    wake_at(queue, Time::max());
    wake(queue);
  }
}

Queue& QueueSchedule::take_ready() {
  Queue& queue = *ready_.front();
  ready_.pop_front();
  queue.schedule.is_ready = false;
  return queue;
}

void QueueSchedule::wait_for_output(Queue& queue) {
  if (!std::exchange(queue.schedule.waits_for_output, true)) waiting_for_output_.push_back(&queue);
}

Queue& QueueSchedule::take_output_waiter() {
  Queue& queue = *waiting_for_output_.front();
  waiting_for_output_.pop_front();
  queue.schedule.waits_for_output = false;
  return queue;
}

void QueueSchedule::remove(Queue& queue) {
  wake_at(queue, Time::max());
  if (queue.schedule.is_ready) std::erase(ready_, &queue);
  if (queue.schedule.waits_for_output) std::erase(waiting_for_output_, &queue);
}

Time QueueSchedule::next_run(Time now) const {
  if (!ready_.empty()) return now;
  return wake_times_.empty() ? Time::max() : wake_times_.begin()->first;
}

}  // namespace holler::engine
