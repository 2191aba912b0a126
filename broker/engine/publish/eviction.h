#pragma once

#include <cstddef>
#include <vector>

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// A user without a right to queues may still have private ones. When the store in memory is full,
// or their namespace is, this drops those, the largest first, so that they hold up nobody else's
// messages.
class Eviction {
 public:
  Eviction(Catalog& catalog, Lane& memory, std::size_t memory_limit, const Warn& warn)
      : catalog_(catalog), memory_(memory), memory_limit_(memory_limit), warn_(warn) {}

  // For a message to these queues. If it returns true, some may be gone, so route it again.
  bool make_room(const std::vector<Queue*>& queues, std::size_t message_size);
  // For a publisher that is blocked.
  void relieve(const Shortage& shortage);

 private:
  // In these, `capped` is as in Shortage.
  bool evict_within(const core::Namespace* capped, const std::vector<Queue*>& queues,
                    std::size_t message_size);
  bool has_room(const core::Namespace* capped, std::size_t bytes);
  // Null if all are empty.
  Queue* largest_queue(const core::Namespace* capped);
  // Frees what dropped queues have left in the store. False if that does not make the room.
  bool reclaim(const core::Namespace* capped, std::size_t bytes);
  void evict(Queue& queue);

  Catalog& catalog_;
  Lane& memory_;
  const std::size_t memory_limit_;
  const Warn& warn_;
};

}  // namespace holler::engine
