#pragma once

#include <algorithm>
#include <random>

#include "client/src/net/backoff.h"

namespace holler::detail {

// When to try to move away from a draining broker. A load balancer may lead back to it for a while,
// so several attempts must fit in the time that is left.
class MoveSchedule {
 public:
  MoveSchedule(const Options& options, Duration time_left)
      : connect_timeout_(std::min(options.connect_timeout, std::max(time_left / 4, kMinTimeout))),
        backoff_(options.reconnect_delay,
                 std::min(options.max_reconnect_delay, std::max(time_left / 8, kMinDelay)),
                 std::random_device()()) {
    postpone();
  }

  Duration connect_timeout() const { return connect_timeout_; }
  Deadline next_attempt() const { return next_attempt_; }
  void postpone() { next_attempt_ = deadline_after(backoff_.next()); }

 private:
  static constexpr Duration kMinTimeout{1000};
  static constexpr Duration kMinDelay{20};

  Duration connect_timeout_;
  Backoff backoff_;
  Deadline next_attempt_;
};

}  // namespace holler::detail
