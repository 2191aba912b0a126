#pragma once

#include <algorithm>
#include <random>

#include "client/src/deadline.h"
#include "client/src/net/backoff.h"
#include "holler/options.h"

namespace holler::detail {

// When to try to move away from a draining broker. A load balancer may lead back to it for a while,
// so several attempts must fit in the time that is left.
class MoveSchedule {
 public:
  MoveSchedule(const Options& options, Duration time_left)
      : connect_timeout_(std::min(options.connect_timeout, std::max(time_left / 4, kMinTimeout))),
        attempt_timeout_(
            std::max(std::min(options.connect_timeout, kForever) / 4, kMinAttemptTimeout)),
        end_(deadline_after(time_left - std::min(time_left / 4, kMaxMargin))),
        backoff_(options.reconnect_delay,
                 std::min(options.max_reconnect_delay, std::max(time_left / 8, kMinDelay)),
                 std::random_device()()) {
    // All the broker's clients are warned at once.
    const Duration spread = std::min({time_left / 4, options.max_reconnect_delay, kMaxSpread});
    next_attempt_ = deadline_after(Backoff(spread, spread, std::random_device()()).next());
  }

  Duration connect_timeout() const { return connect_timeout_; }
  // An attempt usually takes milliseconds. This is short, because publishes wait meanwhile.
  Duration attempt_timeout() const { return attempt_timeout_; }
  // No attempt goes on after this, so that what it has held back still reaches the broker.
  Deadline end() const { return end_; }
  Deadline next_attempt() const { return next_attempt_ < end_ ? next_attempt_ : Deadline::max(); }
  void postpone() { next_attempt_ = deadline_after(backoff_.next()); }

 private:
  static constexpr Duration kMinTimeout{1000};
  static constexpr Duration kMinAttemptTimeout{3000};
  static constexpr Duration kMinDelay{20};
  static constexpr Duration kMaxSpread{1000};
  static constexpr Duration kMaxMargin{1000};

  Duration connect_timeout_;
  Duration attempt_timeout_;
  Deadline end_;
  Backoff backoff_;
  Deadline next_attempt_;
};

}  // namespace holler::detail
