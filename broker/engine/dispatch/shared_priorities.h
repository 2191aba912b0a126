#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "broker/engine/api/types.h"

namespace holler::engine {

// The highest priority among each other broker's consumers of a shared queue, unless that is 0.
// Queues are named, because a broker may hear of one before it has read it from the store.
class SharedPriorities {
 public:
  struct Announced {
    std::int32_t highest = INT32_MIN;
    std::size_t consumers = 0;
  };

  // Of all the brokers that have announced one.
  Announced elsewhere(const NameInNamespace& queue) const {
    Announced all;
    const auto found = by_queue_.find(queue);
    if (found == by_queue_.end()) return all;
    for (const auto& [broker, each] : found->second) {
      all = {std::max(all.highest, each.highest), all.consumers + each.consumers};
    }
    return all;
  }

  void set(const NameInNamespace& queue, BrokerId broker, Announced priority) {
    ByBroker& brokers = by_queue_[queue];
    brokers[broker] = priority;
    if (priority.highest == 0) brokers.erase(broker);
    if (brokers.empty()) by_queue_.erase(queue);
  }
  void forget(BrokerId broker) {
    for (auto& [queue, brokers] : by_queue_) brokers.erase(broker);
    std::erase_if(by_queue_, [](const auto& each) { return each.second.empty(); });
  }

  // This broker's own highest priority may have changed for these queues.
  void note_change(const NameInNamespace& queue) { changed_.insert(queue); }
  bool has_changes() const { return !changed_.empty(); }
  std::set<NameInNamespace> take_changes() { return std::exchange(changed_, {}); }

 private:
  using ByBroker = std::map<BrokerId, Announced>;

  std::map<NameInNamespace, ByBroker> by_queue_;
  std::set<NameInNamespace> changed_;
};

}  // namespace holler::engine
