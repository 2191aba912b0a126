#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace holler::core {

// How long something has taken, in seconds.
struct Histogram {
  static constexpr auto kBounds = std::to_array(
      {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0});

  void observe(double seconds) {
    for (std::size_t at = 0; at < kBounds.size(); ++at) {
      if (seconds <= kBounds[at]) ++at_most[at];
    }
    ++count;
    sum += seconds;
  }

  std::array<std::uint64_t, kBounds.size()> at_most{};  // For each bound.
  std::uint64_t count = 0;
  double sum = 0;
};

}  // namespace holler::core
