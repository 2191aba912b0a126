#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/server/flow/ticks.h"

namespace holler::server {

// Decides whether to cut off one subscriber that has been over its backlog limit.
class SlowSubscriberDetector {
 public:
  struct Sample {
    std::uint64_t bytes_taken = 0;
    bool has_backlog = false;
    bool over_limit = false;
    bool kept_others_waiting = false;
  };

  explicit SlowSubscriberDetector(SlowReaderLimits limits);

  // Returns the reason to cut the subscriber off, if there is one.
  std::optional<std::string> tick(const Sample& sample);
  // It has been under the limit for so long that its record no longer matters.
  bool has_expired() const { return ticks_under_limit_ >= kWindowTicks; }

 private:
  static constexpr std::uint32_t kWindowTicks = 60 * kTicksPerSecond;

  SlowReaderLimits limits_;
  std::vector<std::uint64_t> taken_by_tick_;
  std::bitset<kWindowTicks> kept_others_waiting_;
  std::uint64_t ticks_with_backlog_ = 0;
  std::uint32_t ticks_under_limit_ = 0;
};

}  // namespace holler::server
