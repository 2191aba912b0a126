#pragma once

#include <functional>
#include <utility>

#include "broker/net/events.h"

namespace holler::net {

// Heartbeats in both directions. Traffic only sets a flag; the timer looks twice an interval.
class Heartbeat {
 public:
  Heartbeat(Loop& loop, core::Duration interval, std::function<void()> beat,
            std::function<void()> give_up)
      : half_interval_(interval / 2),
        timer_(loop, [this, beat = std::move(beat), give_up = std::move(give_up)] {
          timer_.start(half_interval_);
          if (++silent_checks_ > kChecksInThreeIntervals) {
            give_up();
          } else if (!std::exchange(spoke_, false)) {
            beat();
          }
        }) {
    timer_.start(half_interval_);
  }

  void heard() { silent_checks_ = 0; }
  void spoke() { spoke_ = true; }

 private:
  static constexpr int kChecksInThreeIntervals = 6;

  core::Duration half_interval_;
  Timer timer_;
  int silent_checks_ = 0;
  bool spoke_ = false;
};

}  // namespace holler::net
