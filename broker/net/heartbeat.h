#pragma once

#include <functional>
#include <utility>

#include "broker/net/events.h"

namespace holler::net {

// Sends a heartbeat when nothing else was sent for half an interval, and times out a peer that is
// silent for three intervals. Traffic only sets flags, which a timer checks.
class Heartbeat {
 public:
  Heartbeat(Loop& loop, core::Duration interval, std::function<void()> send_heartbeat,
            std::function<void()> on_timeout)
      : half_interval_(interval / 2),
        timer_(loop, [this, send_heartbeat = std::move(send_heartbeat),
                      on_timeout = std::move(on_timeout)] {
          timer_.start(half_interval_);
          if (++silent_checks_ > kChecksInThreeIntervals) {
            on_timeout();
          } else if (!std::exchange(has_sent_, false)) {
            send_heartbeat();
          }
        }) {
    timer_.start(half_interval_);
  }

  void on_received() { silent_checks_ = 0; }
  void on_sent() { has_sent_ = true; }

 private:
  static constexpr int kChecksInThreeIntervals = 6;

  core::Duration half_interval_;
  Timer timer_;
  int silent_checks_ = 0;
  bool has_sent_ = false;
};

}  // namespace holler::net
