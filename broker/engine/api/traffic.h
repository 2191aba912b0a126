#pragma once

#include <cstdint>

namespace holler::engine {

// The jobs that have entered and left a queue, on the brokers that are running.
struct Traffic {
  struct Flow {
    std::uint64_t total = 0;
    double per_second = 0;  // Over the last 5 to 10 seconds.

    void operator+=(const Flow& other) {
      total += other.total;
      per_second += other.per_second;
    }
  };

  void operator+=(const Traffic& other) {
    published += other.published;
    delivered += other.delivered;
  }

  Flow published;
  Flow delivered;
};

}  // namespace holler::engine
