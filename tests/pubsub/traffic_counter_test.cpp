#include "broker/pubsub/traffic_counter.h"

#include <gtest/gtest.h>

#include <string>

namespace holler::pubsub {
namespace {

TEST(TrafficCounter, IsExactUnderLightLoadAndForgetsAfterAMinute) {
  TrafficCounter counter([] {});
  for (int second = 0; second < 59; ++second) {
    for (int batch = 0; batch < 500; ++batch) counter.count(0, "t", 2, 10);
    counter.count(0, "_reply.1", 1, 1);
    ASSERT_TRUE(counter.tick());
  }
  const auto rows = counter.list(0);
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0].messages, 59 * 1000);
  EXPECT_EQ(rows[0].bytes, 59 * 5000);

  int seconds = 0;
  while (counter.tick() && seconds < 100) ++seconds;
  EXPECT_EQ(seconds, 50);
  EXPECT_TRUE(counter.list(0).empty());
}

TEST(TrafficCounter, FindsTheBusiestAmongAMillionTopicsFromFewSamples) {
  std::size_t samples = 0;
  TrafficCounter counter([&] { ++samples; }, /*seed=*/1);
  constexpr std::size_t kSeconds = 10;
  constexpr std::size_t kRounds = 100'000;
  for (std::size_t round = 0; round < kSeconds * kRounds; ++round) {
    counter.count(0, std::to_string(round), 1, 1);
    if (round % 4 == 0) counter.count(0, "busiest", 1, 1);
    if (round % 16 == 0) counter.count(0, "second", 1, 1);
    if ((round + 1) % kRounds == 0) counter.tick();
  }
  EXPECT_LE(counter.list(0).size(), TrafficCounter::kMaxTopics);
  EXPECT_LT(samples, kSeconds * 10'000);
  const auto rows = busiest_of(counter.list(0));
  ASSERT_EQ(rows.size(), TrafficCounter::kMaxListed);
  EXPECT_EQ(rows[0].topic + ' ' + rows[1].topic, "busiest second");
  EXPECT_NEAR(static_cast<double>(rows[0].messages), 250'000, 25'000);
  EXPECT_NEAR(static_cast<double>(rows[1].messages), 62'500, 6'250);
}

}  // namespace
}  // namespace holler::pubsub
