#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "holler/options.h"

namespace holler::detail {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

// Stands for "no timeout", but cannot overflow the clock.
constexpr Duration kForever = std::chrono::years(20);

inline Deadline deadline_after(Duration wait) {
  return Clock::now() + std::clamp(wait, Duration::zero(), kForever);
}

// A negative time becomes 0, since frames cannot carry one.
inline std::uint64_t wire_milliseconds(Duration time) {
  return static_cast<std::uint64_t>(std::max(time, Duration::zero()).count());
}

inline Duration from_wire_milliseconds(std::uint64_t time) {
  return Duration(std::min(time, wire_milliseconds(kForever)));
}

}  // namespace holler::detail
