#include "broker/engine/publish/eviction.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"

namespace holler::engine {

bool Eviction::make_room(const std::vector<Queue*>& queues, std::size_t message_size) {
  if (catalog_.evictable().empty()) return false;
  const auto room_for = [&](std::size_t copies) {
    return BufferedStore::room_for(message_size, copies);
  };
  const auto copies = static_cast<std::size_t>(std::ranges::count(queues, &memory_, &Queue::lane));
  if (copies == 0 || memory_.store.has_room(room_for(copies))) return false;

  std::vector<Queue*> targets = queues;
  std::erase_if(targets, [](const Queue* queue) { return !queue->is_evictable; });
  const std::size_t others = copies - targets.size();
  std::erase_if(targets, [](const Queue* queue) { return queue->is_dropped; });
  const std::size_t least = room_for(std::max<std::size_t>(others, 1));
  if (least > memory_limit_) return false;  // No eviction could make the room.

  for (bool has_evicted = false;; has_evicted = true) {
    const std::size_t bytes = room_for(others + targets.size());
    Queue* victim = largest_queue();
    // Empty queues are dropped only if it is the number of their copies that does not fit.
    const bool are_too_many = targets.size() > 1 && bytes > memory_limit_ / 2;
    if (victim == nullptr && !targets.empty() && (are_too_many || memory_.store.has_room(least))) {
      victim = targets.back();
    }
    if (victim == nullptr) return has_evicted;
    if (reclaim(bytes)) return true;
    std::erase(targets, victim);
    evict(*victim);
    if (reclaim(room_for(others + targets.size()))) return true;
  }
}

void Eviction::make_room(std::size_t bytes) {
  for (Queue* victim = largest_queue(); victim != nullptr && !reclaim(bytes);
       victim = largest_queue()) {
    evict(*victim);
  }
}

Queue* Eviction::largest_queue() {
  Queue* largest = nullptr;
  std::size_t most = 0;
  for (const auto& [id, queue] : catalog_.evictable()) {
    if (queue->is_remote()) continue;
    const Amount has = memory_.store.size_at_most(id);
    const std::size_t bytes = has.bytes + (has.count * BufferedStore::kRowBytes);
    if (bytes <= most) continue;
    most = bytes;
    largest = queue;
  }
  return largest;
}

bool Eviction::reclaim(std::size_t bytes) {
  const auto tidy = [this](store::Store& store) { return store.tidy(memory_.now); };
  for (bool has_more = true; !memory_.store.has_room(bytes); has_more = memory_.store.call(tidy)) {
    if (!has_more) return false;
  }
  return true;
}

void Eviction::evict(Queue& queue) {
  warn_(fmt::format("the memory for queues is full, so the queue {} of the user {} was dropped",
                    queue.name, core::quote(queue.settings->declarer.value_or(""))));
  catalog_.drop(queue, {.lost = true});
}

}  // namespace holler::engine
