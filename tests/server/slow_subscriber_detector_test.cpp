#include "broker/server/flow/slow_subscriber_detector.h"

#include <gtest/gtest.h>

namespace holler::server {
namespace {

class SlowSubscriberDetectorTest : public testing::Test {
 protected:
  // Returns the tick on which it was cut off, or 0.
  int run(int ticks, std::uint64_t bytes_per_tick, SlowSubscriberDetector::Sample sample) {
    for (int tick = 1; tick <= ticks; ++tick) {
      sample.bytes_taken = taken += bytes_per_tick;
      if (detector.tick(sample)) return tick;
    }
    return 0;
  }

  static constexpr SlowSubscriberDetector::Sample kIdle{};
  static constexpr SlowSubscriberDetector::Sample kOver{.has_backlog = true, .over_limit = true};
  static constexpr SlowSubscriberDetector::Sample kDelaysOthers{0, true, true, true};
  SlowSubscriberDetector detector{SlowReaderLimits()};
  std::uint64_t taken = 0;
};

TEST_F(SlowSubscriberDetectorTest, CutsAReaderOfLessThanAMebibyteInThreeSeconds) {
  EXPECT_EQ(run(100, 34'000, kOver), 31);
}

TEST_F(SlowSubscriberDetectorTest, KeepsASlowReaderWhoDelaysNobodyElse) {
  EXPECT_EQ(run(2000, 36'000, kOver), 0);
}

TEST_F(SlowSubscriberDetectorTest, DoesNotCountTimeWithNothingToRead) {
  EXPECT_EQ(run(100, 0, kIdle), 0);
  EXPECT_EQ(run(100, 0, kOver), 31);
}

TEST_F(SlowSubscriberDetectorTest, AddsUpTheWaitingOfOthersWithinAMinute) {
  EXPECT_EQ(run(60, core::kMiB, kDelaysOthers), 0);
  EXPECT_EQ(run(400, 0, kIdle), 0);
  EXPECT_EQ(run(60, core::kMiB, kDelaysOthers), 40);
}

TEST_F(SlowSubscriberDetectorTest, ItsTimesCanBeSet) {
  const SlowReaderLimits limits{core::Duration(20'000), core::Duration(450)};
  detector = SlowSubscriberDetector(limits);
  EXPECT_EQ(run(300, 0, kOver), 201);
  detector = SlowSubscriberDetector(limits);
  EXPECT_EQ(run(300, core::kMiB, kDelaysOthers), 5);
}

TEST_F(SlowSubscriberDetectorTest, ForgetsAfterAMinute) {
  EXPECT_EQ(run(99, core::kMiB, kDelaysOthers), 0);
  EXPECT_FALSE(detector.has_expired());
  EXPECT_EQ(run(600, 0, kIdle), 0);
  EXPECT_TRUE(detector.has_expired());
  EXPECT_EQ(run(99, core::kMiB, kDelaysOthers), 0);
}

}  // namespace
}  // namespace holler::server
