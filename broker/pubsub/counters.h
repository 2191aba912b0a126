#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "broker/core/namespace_index.h"

namespace holler::pubsub {

// Written by one thread and read by any, which needs no locked instruction.
class Counter {
 public:
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }
  void set(std::uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  void add(std::uint64_t amount = 1) { set(get() + amount); }
  void subtract(std::uint64_t amount = 1) { set(get() - amount); }

 private:
  std::atomic<std::uint64_t> value_ = 0;
};

// What one router has counted in one namespace. The bytes are those of payloads.
struct Counters {
  void count_in(std::size_t messages, std::size_t bytes) {
    messages_in.add(messages);
    bytes_in.add(bytes);
  }
  void count_out(std::size_t messages, std::size_t bytes) {
    messages_out.add(messages);
    bytes_out.add(bytes);
  }

  Counter subscriptions;
  Counter messages_in;
  Counter messages_out;
  Counter bytes_in;
  Counter bytes_out;
};

// One router's Counters. Its thread adds to them, and any thread may read them.
class CounterTable {
 public:
  // The reference stays valid.
  Counters& of(core::NamespaceIndex ns) {
    const std::scoped_lock lock(mutex_);
    return by_namespace_[ns];
  }
  // Of one namespace, or else of all.
  std::uint64_t sum(Counter Counters::* counter, std::optional<core::NamespaceIndex> ns) const {
    const std::scoped_lock lock(mutex_);
    const auto [first, last] =
        ns ? by_namespace_.equal_range(*ns) : std::pair(by_namespace_.begin(), by_namespace_.end());
    std::uint64_t total = 0;
    for (auto each = first; each != last; ++each) total += (each->second.*counter).get();
    return total;
  }

 private:
  mutable std::mutex mutex_;
  std::map<core::NamespaceIndex, Counters> by_namespace_;
};

}  // namespace holler::pubsub
