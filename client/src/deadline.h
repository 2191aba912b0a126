#pragma once

#include <algorithm>
#include <chrono>

#include "holler/options.h"

namespace holler::detail {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

// Near enough to for ever, and far from overflowing the clock.
constexpr Duration kForever = std::chrono::years(20);

inline Deadline after(Duration wait) {
  return Clock::now() + std::clamp(wait, Duration::zero(), kForever);
}

}  // namespace holler::detail
