#include "broker/engine/dispatch/auto_delete.h"

namespace holler::engine {
namespace {

// These leave before their queue does. Each wakes it as it goes, so check() runs again.
bool has_dead_letters(const Queue& queue) {
  return queue.stuck.count > 0 || queue.has_put_back || queue.dead_letters_pending > 0;
}

}  // namespace

void AutoDelete::note_use(Queue& queue) {
  queue.unused_since.reset();
  queue.wake();
}

void AutoDelete::note_consumer_left(Queue& queue) {
  if (queue.consumers.empty() && queue.spec().auto_delete) {
    queue.is_abandoned = true;
    due_[*queue.lane].insert(&queue);
  }
  if (queue.spec().expiry.unused) note_use(queue);
}

void AutoDelete::cancel(Queue& queue) {
  queue.is_abandoned = false;
  due_[*queue.lane].erase(&queue);
}

Time AutoDelete::check(Queue& queue) {
  if (queue.has_put_back && queue.store().size(queue.id).count == 0) queue.has_put_back = false;
  if (!queue.is_abandoned) {
    const std::optional<Duration>& longest = queue.spec().expiry.unused;
    if (!longest || !queue.consumers.empty()) return Time::max();
    queue.unused_since = queue.unused_since.value_or(queue.lane->now);
    if (*queue.unused_since + *longest > queue.lane->now) return *queue.unused_since + *longest;
  }
  if (!has_dead_letters(queue)) due_[*queue.lane].insert(&queue);
  return Time::max();
}

Queue* AutoDelete::take_due(const Lane& lane) {
  std::set<Queue*>& due = due_[lane];
  while (!due.empty()) {
    Queue* queue = due.extract(due.begin()).value();
    // A shared queue may be in use on another broker.
    if (!has_dead_letters(*queue) && !queue->store().is_shared() && queue->store().is_usable())
      return queue;
  }
  return nullptr;
}

}  // namespace holler::engine
