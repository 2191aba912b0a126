#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "broker/engine/api/traffic.h"
#include "broker/engine/api/types.h"

namespace holler::engine {

// Counts events in windows of five seconds. The rate is that of the current window and the one
// before it, so it needs no timer, and does not depend on how often it is read.
class RateMeter {
 public:
  void count(Time now) {
    move_to(now);
    ++total_;
    ++in_current_;
  }

  Traffic::Flow read(Time now) const {
    RateMeter meter = *this;
    meter.move_to(now);
    const std::chrono::duration<double> span =
        kWindow + std::max<Duration>(now - meter.start_, Duration(0));
    return {total_, static_cast<double>(meter.in_previous_ + meter.in_current_) / span.count()};
  }

 private:
  static constexpr Duration kWindow = std::chrono::seconds(5);

  void move_to(Time now) {
    // The two lanes differ a little in their time. Further back, the clock has been set.
    if (now < start_ + kWindow && now > start_ - kWindow) return;
    const bool is_next = now > start_ && now < start_ + 2 * kWindow;
    in_previous_ = is_next ? in_current_ : 0;
    in_current_ = 0;
    start_ = is_next ? start_ + kWindow : now;
  }

  Time start_;  // Of the current window.
  std::uint64_t total_ = 0;
  std::uint32_t in_current_ = 0;
  std::uint32_t in_previous_ = 0;
};

}  // namespace holler::engine
