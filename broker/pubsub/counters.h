#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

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

// What one router has counted. The bytes are those of payloads.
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

}  // namespace holler::pubsub
