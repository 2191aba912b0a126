#include "broker/store/sqlite/jobs/queue_counters.h"

#include <algorithm>

namespace holler::sqlite {

using store::QueueId;

void QueueCounters::load() {
  queues_.clear();
  changed_.clear();
  wake_order_.clear();
  for (Rows rows = load_queues_.query(); rows.next();) {
    const bool dropped = rows.number(6) != 0;
    Queue& queue = queues_[rows.number(0)];
    queue = {.namespace_id = rows.number(1),
             .counts = {.jobs = rows.number(2), .delayed = rows.number(3)},
             .payload_bytes = dropped ? 0 : rows.number(4),
             .counts_bytes = !dropped && rows.number(5) != 0,
             .dropped = dropped};
    if (queue.counts.delayed > 0) set_wake_time(rows.number(0), core::Time::min());
  }
  for (Rows rows = load_held_.query(); rows.next();) {
    queues_.at(rows.number(0)).counts.held = rows.number(1);
  }
  // A rollback does not take it back, because a JobStore::Mark may outlive one.
  next_position_ = std::max(next_position_, load_position_.number().value_or(0));
  positions_taken_ = false;
}

void QueueCounters::save() {
  for (const QueueId id : changed_) {
    const Queue& queue = queues_.at(id);
    save_queue_.run(queue.counts.jobs, queue.counts.delayed, queue.payload_bytes, id);
  }
  changed_.clear();
  if (std::exchange(positions_taken_, false)) save_position_.run(next_position_);
}

void QueueCounters::add_queue(QueueId queue, store::NamespaceId namespace_id, bool counts_bytes) {
  queues_[queue] = {.namespace_id = namespace_id, .counts_bytes = counts_bytes};
}

void QueueCounters::drop_queue(QueueId queue) {
  set_counts_bytes(queue, false);
  queues_.at(queue).dropped = true;
}

void QueueCounters::erase_queue(QueueId queue) {
  set_wake_time(queue, kNever);
  queues_.erase(queue);
  changed_.erase(queue);
}

QueueCounters::Queue& QueueCounters::touch(QueueId queue) {
  Queue& touched = queues_.at(queue);
  changed_.insert(queue);
  return touched;
}

void QueueCounters::set_counts_bytes(QueueId queue, bool counts_bytes) {
  if (!counts_bytes) add_payload_bytes(queue, -payload_bytes(queue));
  queues_.at(queue).counts_bytes = counts_bytes;
}

void QueueCounters::add_payload_bytes(QueueId queue, std::int64_t bytes) {
  Queue& changed = touch(queue);
  changed.payload_bytes =
      changed.counts.jobs == 0 ? 0 : std::max<std::int64_t>(0, changed.payload_bytes + bytes);
}

std::vector<QueueId> QueueCounters::queues_in(store::NamespaceId namespace_id) const {
  std::vector<QueueId> found;
  for (const auto& [id, queue] : queues_) {
    if (queue.namespace_id == namespace_id) found.push_back(id);
  }
  return found;
}

void QueueCounters::set_wake_time(QueueId queue, core::Time time) {
  const core::Time old = std::exchange(queues_.at(queue).wake_time, time);
  if (old == time) return;
  wake_order_.erase({old, queue});
  if (time != kNever) wake_order_.emplace(time, queue);
}

std::optional<QueueId> QueueCounters::first_to_wake(core::Time now) const {
  if (wake_order_.empty() || wake_order_.begin()->first > now) return std::nullopt;
  return wake_order_.begin()->second;
}

std::int64_t QueueCounters::take_positions(std::int64_t count) {
  positions_taken_ = true;
  return std::exchange(next_position_, next_position_ + count);
}

}  // namespace holler::sqlite
