#include <fmt/format.h>

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/engine/publish/intake.h"

// The part of Intake that drops ungranted queues, so that they hold up nobody's messages.
namespace holler::engine {

bool Intake::make_room(const Queues& reached, std::size_t size) {
  if (catalog_.ungranted().empty()) return false;
  size += BufferedStore::kRowBytes;
  const auto copies =
      static_cast<std::size_t>(std::ranges::count(reached, &memory_, &Queue::vault));
  if (copies == 0 || memory_.has_room(copies * size)) return false;

  Queues targets = reached;
  std::erase_if(targets, [](const Queue* queue) { return !queue->is_ungranted; });
  const std::size_t granted = (copies - targets.size()) * size;
  if (std::max(granted, size) > memory_limit_) return false;  // It would be in vain.

  bool has_acted = false;
  for (;;) {
    const std::size_t bytes = granted + (targets.size() * size);
    Queue* victim = largest_ungranted();
    // Empty ones are to blame only if it is the number of their copies that does not fit.
    const bool are_too_many = targets.size() > 1 && bytes > memory_limit_ / 2;
    if (victim == nullptr && !targets.empty() &&
        (are_too_many || memory_.has_room(std::max(granted, size)))) {
      victim = targets.back();
    }
    if (victim == nullptr) return has_acted;
    has_acted = true;
    if (reclaim(bytes)) return true;
    std::erase(targets, victim);
    evict(*victim);
    if (reclaim(granted + (targets.size() * size))) return true;
  }
}

void Intake::make_room(std::size_t bytes) {
  for (Queue* victim = largest_ungranted(); victim != nullptr && !reclaim(bytes);
       victim = largest_ungranted()) {
    evict(*victim);
  }
}

Queue* Intake::largest_ungranted() {
  Queue* largest = nullptr;
  std::size_t most = 0;
  for (const auto& [id, queue] : catalog_.ungranted()) {
    const Amount has = memory_.at_most_in(id);
    const std::size_t bytes = has.bytes + (has.count * BufferedStore::kRowBytes);
    if (bytes <= most) continue;
    most = bytes;
    largest = queue;
  }
  return largest;
}

bool Intake::reclaim(std::size_t bytes) {
  for (bool has_more = true; !memory_.has_room(bytes); has_more = memory_.store().tidy(now_)) {
    if (!has_more) return false;
  }
  return true;
}

void Intake::evict(Queue& queue) {
  for (const std::string& warning : bury()) warn_(warning);  // They may point to it.
  warn_(fmt::format("the memory for queues is full, so the queue {} of the user {} was dropped",
                    queue.name, core::quote(queue.plain->declarer.value_or(core::User()).name)));
  dispatcher_.end_consumers(queue, {.lost = true});
  dispatcher_.forget(queue);
  catalog_.drop(queue);
}

}  // namespace holler::engine
