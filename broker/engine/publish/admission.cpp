#include "broker/engine/publish/admission.h"

#include <fmt/format.h>

namespace holler::engine {

namespace {

constexpr std::size_t kMaxWaitingForHome = 4096;

}  // namespace

void RoomNeeded::add(const Placement& placement, std::size_t message_size) {
  std::size_t durable = 0;
  for (const Queue* queue : placement.queues) {
    if (queue->is_durable()) {
      ++durable;
    } else {
      last_in_memory = queue;
    }
  }
  durable_bytes += BufferedStore::room_for(message_size, durable);
  if (placement.to_history) durable_bytes += BufferedStore::room_for(message_size, 1);
  memory_bytes += BufferedStore::room_for(message_size, placement.queues.size() - durable);
}

Refusal Admission::check_limit(Queue& queue, Amount more, bool counts_stuck) {
  // Its home applies its limits, and only dead letters wait here.
  if (queue.is_remote()) {
    if (queue.store().size_at_most(queue.id).count + queue.reserved.count < kMaxWaitingForHome)
      return std::nullopt;
    return Error{ErrorCode::kQueueFull, "the broker that has the queue is behind"};
  }
  const QueueSpec::Overflow& limit = queue.spec().overflow;
  if ((!limit.max_jobs && !limit.max_bytes) || !limit.rejects() || queue.is_dropped) {
    return std::nullopt;
  }
  BufferedStore& store = queue.store();
  store.lock_out_others();
  const Amount stuck = counts_stuck && !limit.counts_all_jobs ? queue.stuck : Amount();
  const auto overflows = [&](Amount has) {
    return is_over_limit(
        queue, {has.count + more.count + stuck.count + queue.reserved.count + queue.offered.count,
                has.bytes + more.bytes + stuck.bytes + queue.reserved.bytes + queue.offered.bytes});
  };
  if (!overflows(store.size_at_most(queue.id))) return std::nullopt;

  if (limit.counts_all_jobs) {
    if (!overflows(store.size(queue.id))) return std::nullopt;
    return Error{
        ErrorCode::kQueueFull,
        more.count == 1
            ? fmt::format("the queue {} has its {} jobs", queue.name, limit.max_jobs.value_or(0))
            : fmt::format("the queue {} has no room for {} more jobs", queue.name, more.count)};
  }
  dispatcher_.serve(queue);  // Its consumers may take some.
  if (!overflows(queue.waiting())) return std::nullopt;
  // Knowing the name of a server-named queue is a right to send there, so it is not revealed.
  return Error{ErrorCode::kQueueFull, (queue.spec().server_named ? "a queue that is bound there"
                                                                 : "the queue " + queue.name) +
                                          " is as long as it may be"};
}

Obstacle Admission::check_room(const Placement& placement, std::size_t message_size) {
  RoomNeeded needed;
  needed.add(placement, message_size);
  return check_room(needed);
}

Obstacle Admission::check_room(const RoomNeeded& needed) {
  const auto& [durable_bytes, memory_bytes, last_in_memory] = needed;
  // The disk first, because the memory lane may use room while the disk is asked.
  const bool disk_is_full = durable_bytes > 0 && !durable_lane_.store.has_room(durable_bytes);
  if (memory_bytes > 0 && !memory_.store.has_room(memory_bytes)) {
    Obstacle obstacle{Error{
        ErrorCode::kQueueFull,
        fmt::format("the memory for queues such as {} is full", last_in_memory->spec().server_named
                                                                    ? "those bound there"
                                                                    : last_in_memory->name)}};
    // The store needs some of its room for itself, so anything larger might wait for ever.
    obstacle.is_too_large = memory_bytes > memory_limit_ / 4 * 3;
    if (!obstacle.is_too_large) obstacle.shortage = {&memory_, memory_bytes};
    return obstacle;
  }
  if (!disk_is_full) return {};
  return {Error{ErrorCode::kStorage,
                "the disk is nearly full or --max-disk is reached; finish or purge some jobs"},
          Shortage{&durable_lane_, durable_bytes}};
}

}  // namespace holler::engine
