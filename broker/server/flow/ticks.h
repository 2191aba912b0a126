#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "broker/core/text/units.h"

namespace holler::server {

// Slow readers are judged in timer ticks and not by a clock, so that time in which the broker
// itself was stalled does not count against them.
constexpr core::Duration kTick{100};
constexpr std::uint32_t kTicksPerSecond = 10;

// Rounds up.
inline std::size_t whole_ticks(core::Duration time) {
  return static_cast<std::size_t>((time + kTick - core::Duration(1)) / kTick);
}

// A subscriber that is over its backlog limit is cut off when it exceeds one of these.
struct SlowReaderLimits {
  core::Duration max_stall = std::chrono::seconds(3);    // To read 1 MiB.
  core::Duration max_holdup = std::chrono::seconds(10);  // Of other subscribers, within a minute.
};

}  // namespace holler::server
