#include "broker/engine/dispatch/auto_delete.h"

namespace holler::engine {
namespace {

// These leave before their queue does. Each wakes it as it goes, so the queue is checked again.
bool has_dead_letters(const Queue& queue) {
  return queue.stuck.count > 0 || queue.has_unheld_dead_letters || queue.dead_letters_pending > 0;
}

}  // namespace

void report_usage_soon(const Queue& queue) {
  if (queue.store().is_shared()) queue.lane->queues_to_report.insert(queue.id);
}

void note_use(Queue& queue) {
  queue.unused_since.reset();
  queue.wake();
  if (queue.spec().expiry.unused) report_usage_soon(queue);
}

void note_consumer_left(Queue& queue) {
  if (queue.is_remote()) return;
  report_usage_soon(queue);
  if (queue.consumers.empty() && queue.spec().auto_delete) {
    queue.has_lost_last_consumer = true;
    queue.lane->queues_to_delete.insert(&queue);
  }
  if (queue.spec().expiry.unused) note_use(queue);
}

void cancel_auto_delete(Queue& queue) {
  queue.has_lost_last_consumer = false;
  queue.lane->queues_to_delete.erase(&queue);
}

Time check_auto_delete(Queue& queue) {
  if (queue.has_unheld_dead_letters && queue.store().size(queue.id).count == 0) {
    queue.has_unheld_dead_letters = false;
  }
  if (!queue.has_lost_last_consumer) {
    const std::optional<Duration>& longest = queue.spec().expiry.unused;
    if (!longest || !queue.consumers.empty()) return Time::max();
    queue.unused_since = queue.unused_since.value_or(queue.lane->now);
    if (*queue.unused_since + *longest > queue.lane->now) return *queue.unused_since + *longest;
  }
  if (!has_dead_letters(queue)) queue.lane->queues_to_delete.insert(&queue);
  return Time::max();
}

Queue* take_queue_to_delete(Lane& lane) {
  while (!lane.queues_to_delete.empty()) {
    Queue* queue = lane.queues_to_delete.extract(lane.queues_to_delete.begin()).value();
    if (!has_dead_letters(*queue) && lane.store.is_usable()) {
      return queue;
    }
  }
  return nullptr;
}

}  // namespace holler::engine
