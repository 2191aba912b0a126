#include "broker/server/slow_watch.h"

#include <gtest/gtest.h>

namespace holler::server {
namespace {

class SlowWatchTest : public testing::Test {
 protected:
  // Returns the tick on which it was cut off, or 0.
  int run(int ticks, std::uint64_t bytes_per_tick, SlowWatch::Sample sample) {
    for (int tick = 1; tick <= ticks; ++tick) {
      sample.bytes_taken = taken += bytes_per_tick;
      if (watch.tick(sample)) return tick;
    }
    return 0;
  }

  static constexpr SlowWatch::Sample kIdle{};
  static constexpr SlowWatch::Sample kOver{.has_backlog = true, .over_limit = true};
  static constexpr SlowWatch::Sample kInTheWay{0, true, true, true};
  SlowWatch watch{SlowWatch::Patience()};
  std::uint64_t taken = 0;
};

TEST_F(SlowWatchTest, CutsAReaderOfLessThanAMebibyteInThreeSeconds) {
  EXPECT_EQ(run(100, 34'000, kOver), 31);
}

TEST_F(SlowWatchTest, KeepsASlowReaderWhoDelaysNobodyElse) {
  EXPECT_EQ(run(2000, 36'000, kOver), 0);
}

TEST_F(SlowWatchTest, DoesNotCountTimeWithNothingToRead) {
  EXPECT_EQ(run(100, 0, kIdle), 0);
  EXPECT_EQ(run(100, 0, kOver), 31);
}

TEST_F(SlowWatchTest, AddsUpTheWaitingOfOthersWithinAMinute) {
  EXPECT_EQ(run(60, core::kMiB, kInTheWay), 0);
  EXPECT_EQ(run(400, 0, kIdle), 0);
  EXPECT_EQ(run(60, core::kMiB, kInTheWay), 40);
}

TEST_F(SlowWatchTest, ItsTimesCanBeSet) {
  const SlowWatch::Patience patience{core::Duration(20'000), core::Duration(450)};
  watch = SlowWatch(patience);
  EXPECT_EQ(run(300, 0, kOver), 201);
  watch = SlowWatch(patience);
  EXPECT_EQ(run(300, core::kMiB, kInTheWay), 5);
}

TEST_F(SlowWatchTest, ForgetsAfterAMinute) {
  EXPECT_EQ(run(99, core::kMiB, kInTheWay), 0);
  EXPECT_FALSE(watch.is_spent());
  EXPECT_EQ(run(600, 0, kIdle), 0);
  EXPECT_TRUE(watch.is_spent());
  EXPECT_EQ(run(99, core::kMiB, kInTheWay), 0);
}

}  // namespace
}  // namespace holler::server
