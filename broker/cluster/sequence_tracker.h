#pragma once

#include <cstdint>
#include <unordered_map>

#include "broker/cluster/entry.h"

namespace holler::cluster {

// Remembers the last entry number of each other broker, to detect duplicates and gaps.
class SequenceTracker {
 public:
  enum class Order : std::uint8_t {
    kNext,
    kDuplicate,
    // Valkey has refused an entry before it, as when it is out of memory. Both will be sent again.
    kEarly,
    kAfterGap,
  };

  Order check(const EntryHeader& header);

 private:
  struct Sender {
    std::uint64_t number;
    std::uint64_t last_seen;
  };

  std::unordered_map<std::uint64_t, Sender> senders_;
  std::uint64_t check_count_ = 0;
};

}  // namespace holler::cluster
