#include "broker/engine/publish/admission.h"
#include "broker/engine/lane/namespace_caps.h"

#include <fmt/format.h>
#include <algorithm>

namespace holler::engine {

namespace {

constexpr std::size_t kMaxWaitingForHome = 4096;

}  // namespace

std::size_t stored_size(const OwnedMessage& message) {
  return message.size() + (message.options ? message.options->key.size() : 0);
}

void RoomNeeded::add(const Placement& placement, std::size_t message_size) {
  ns = &placement.ns;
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

void RoomNeeded::take_off(const Lane& lane, std::size_t freed) {
  std::size_t& bytes = lane.is_durable ? durable_bytes : memory_bytes;
  if (bytes == 0 || freed == 0) return;
  // Never down to 0, which is not checked: a copy of a shared message frees less than it seems to.
  bytes -= std::min(bytes - 1, freed);
  replaces[lane] = true;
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

Obstacle Admission::check_room(const Placement& placement, const OwnedMessage& message) {
  RoomNeeded needed;
  needed.add(placement, stored_size(message));
  Obstacle obstacle = check_caps(needed);
  // A topic that has all the messages that its rules want drops one for each that it gets.
  if (obstacle.shortage && obstacle.shortage->lane->is_durable &&
      std::ranges::none_of(placement.queues, &Queue::is_durable) &&
      durable_lane_.store.is_at_count(placement.ns.index, message.topic)) {
    RoomNeeded replacing = needed;
    replacing.replaces.durable = true;
    obstacle = check_caps(replacing);
  }
  return obstacle ? obstacle : check_stores(needed);
}

Obstacle Admission::check_room(const RoomNeeded& needed) {
  const Obstacle obstacle = check_caps(needed);
  return obstacle ? obstacle : check_stores(needed);
}

Obstacle Admission::check_caps(const RoomNeeded& needed) {
  for (Lane* lane : {&durable_lane_, &memory_}) {
    const std::size_t bytes = lane->is_durable ? needed.durable_bytes : needed.memory_bytes;
    if (bytes == 0 || cap_of(*needed.ns, *lane) == 0) continue;
    const Shortage wanted{lane, bytes, needed.ns, needed.replaces[*lane]};
    if (!has_room_for(wanted)) return at_cap(wanted);
  }
  return {};
}

Obstacle Admission::check_stores(const RoomNeeded& needed) {
  const auto& [ns, durable_bytes, memory_bytes, last_in_memory, replaces] = needed;
  const Shortage on_disk{&durable_lane_, durable_bytes, nullptr, replaces.durable};
  const Shortage in_memory{&memory_, memory_bytes, nullptr, replaces.memory};
  // The disk first, because the memory lane may use room while the disk is asked.
  const bool disk_is_full = durable_bytes > 0 && !has_room_for(on_disk);
  if (memory_bytes > 0 && !has_room_for(in_memory)) {
    Obstacle obstacle{Error{
        ErrorCode::kQueueFull,
        fmt::format("the memory for queues such as {} is full", last_in_memory->spec().server_named
                                                                    ? "those bound there"
                                                                    : last_in_memory->name)}};
    // The store needs some of its room for itself, so anything larger might wait for ever.
    obstacle.is_too_large = memory_bytes > memory_limit_ / 4 * 3;
    if (!obstacle.is_too_large) obstacle.shortage = in_memory;
    return obstacle;
  }
  if (!disk_is_full) return {};
  return {Error{ErrorCode::kStorage,
                "the disk is nearly full or --max-disk is reached; finish or purge some jobs"},
          on_disk};
}

}  // namespace holler::engine
