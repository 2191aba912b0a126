#include "broker/server/flow/slow_subscriber_detector.h"

#include <utility>

namespace holler::server {

SlowSubscriberDetector::SlowSubscriberDetector(SlowReaderLimits limits)
    : limits_(limits), taken_by_tick_(whole_ticks(limits.max_stall)) {}

std::optional<std::string> SlowSubscriberDetector::tick(const Sample& sample) {
  kept_others_waiting_ <<= 1;
  kept_others_waiting_[0] = sample.kept_others_waiting;
  ticks_under_limit_ = sample.over_limit ? 0 : ticks_under_limit_ + 1;
  // Time without a backlog does not count, as there is nothing to read.
  ticks_with_backlog_ = sample.has_backlog ? ticks_with_backlog_ + 1 : 0;
  const std::uint64_t taken_before = std::exchange(
      taken_by_tick_[ticks_with_backlog_ % taken_by_tick_.size()], sample.bytes_taken);

  if (!sample.over_limit) return std::nullopt;
  if (ticks_with_backlog_ > taken_by_tick_.size() &&
      sample.bytes_taken < taken_before + core::kMiB) {
    return "read less than 1MiB in " + core::format_duration(limits_.max_stall);
  }
  if (kept_others_waiting_.count() >= whole_ticks(limits_.max_holdup)) {
    return "kept other subscribers waiting for " + core::format_duration(limits_.max_holdup) +
           " of the last minute";
  }
  return std::nullopt;
}

}  // namespace holler::server
