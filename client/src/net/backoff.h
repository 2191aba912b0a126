#pragma once

#include <algorithm>
#include <random>

#include "client/src/deadline.h"

namespace holler::detail {

// Exponential backoff with full jitter, so that the clients of a restarted broker do not all
// reconnect at once.
class Backoff {
 public:
  Backoff(Duration first, Duration largest, std::uint32_t seed)
      : largest_(std::clamp(largest, Duration(1), kForever)),
        first_(std::clamp(first, Duration(1), largest_)),
        bound_(first_),
        random_(seed) {}

  Duration next() {
    const Duration pause(std::uniform_int_distribution<Duration::rep>(1, bound_.count())(random_));
    bound_ = std::min(2 * bound_, largest_);
    return pause;
  }

  Duration largest() const { return largest_; }

  // Resets the backoff, unless the connection was so short that it counts as another failure.
  void connection_lasted(Clock::duration time) {
    if (time >= bound_) bound_ = first_;
  }

 private:
  Duration largest_;
  Duration first_;
  Duration bound_;
  std::minstd_rand random_;
};

}  // namespace holler::detail
