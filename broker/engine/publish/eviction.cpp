#include "broker/engine/publish/eviction.h"

#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/engine/lane/namespace_caps.h"

namespace holler::engine {

bool Eviction::make_room(const std::vector<Queue*>& queues, std::size_t message_size) {
  if (catalog_.evictable().empty() || queues.empty()) return false;
  const core::Namespace* ns = queues.front()->parent;
  if (evict_within(ns, queues, message_size)) return true;
  // Other namespaces must lose nothing for a message that its own has no room for.
  const auto copies = static_cast<std::size_t>(std::ranges::count(queues, &memory_, &Queue::lane));
  return has_room(ns, BufferedStore::room_for(message_size, copies)) &&
         evict_within(nullptr, queues, message_size);
}

bool Eviction::has_room(const core::Namespace* capped, std::size_t bytes) {
  return has_room_for({&memory_, bytes, capped});
}

bool Eviction::evict_within(const core::Namespace* capped, const std::vector<Queue*>& queues,
                            std::size_t message_size) {
  const std::size_t limit = capped != nullptr ? cap_of(*capped, memory_) : memory_limit_;
  if (limit == 0) return false;
  const auto room_for = [&](std::size_t copies) {
    return BufferedStore::room_for(message_size, copies);
  };
  const auto copies = static_cast<std::size_t>(std::ranges::count(queues, &memory_, &Queue::lane));
  if (copies == 0 || has_room(capped, room_for(copies))) return false;

  std::vector<Queue*> targets = queues;
  std::erase_if(targets, [](const Queue* queue) { return !queue->is_evictable; });
  const std::size_t others = copies - targets.size();
  std::erase_if(targets, [](const Queue* queue) { return queue->is_dropped; });
  const std::size_t least = room_for(std::max<std::size_t>(others, 1));
  if (least > limit) return false;  // No eviction could make the room.

  for (bool has_evicted = false;; has_evicted = true) {
    const std::size_t bytes = room_for(others + targets.size());
    Queue* victim = largest_queue(capped);
    // Empty queues are dropped only if it is the number of their copies that does not fit.
    const bool are_too_many = targets.size() > 1 && bytes > limit / 2;
    if (victim == nullptr && !targets.empty() && (are_too_many || has_room(capped, least))) {
      victim = targets.back();
    }
    if (victim == nullptr) return has_evicted;
    if (reclaim(capped, bytes)) return true;
    std::erase(targets, victim);
    evict(*victim);
    if (reclaim(capped, room_for(others + targets.size()))) return true;
  }
}

void Eviction::relieve(const Shortage& shortage) {
  const core::Namespace* capped = shortage.capped;
  const std::size_t bytes = shortage.bytes;
  for (Queue* victim = largest_queue(capped); victim != nullptr && !reclaim(capped, bytes);
       victim = largest_queue(capped)) {
    evict(*victim);
  }
}

Queue* Eviction::largest_queue(const core::Namespace* capped) {
  Queue* largest = nullptr;
  std::size_t most = 0;
  for (const auto& [id, queue] : catalog_.evictable()) {
    if (queue->is_remote() || (capped != nullptr && queue->parent != capped)) continue;
    const Amount has = memory_.store.size_at_most(id);
    const std::size_t bytes = has.bytes + (has.count * BufferedStore::kRowBytes);
    if (bytes <= most) continue;
    most = bytes;
    largest = queue;
  }
  return largest;
}

bool Eviction::reclaim(const core::Namespace* capped, std::size_t bytes) {
  const auto tidy = [this](store::Store& store) { return store.tidy(memory_.now); };
  for (bool has_more = true; !has_room(capped, bytes); has_more = memory_.store.call(tidy)) {
    if (!has_more) return false;
    memory_.store.forget_sizes();
  }
  return true;
}

void Eviction::evict(Queue& queue) {
  warn_(fmt::format("the memory for queues is full, so the queue {} of the user {} was dropped",
                    queue.full_name(), core::quote(queue.settings->declarer.value_or(""))));
  catalog_.drop(queue, {.lost = true});
}

}  // namespace holler::engine
