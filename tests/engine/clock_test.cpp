#include "tests/engine/exchange_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// NOLINTNEXTLINE(misc-multiple-inheritance): how GoogleTest gives a fixture parameters.
class ClockSteps : public ExchangeFixture, public testing::WithParamInterface<int> {
 protected:
  void step_clock() {
    const Duration step = std::chrono::hours(GetParam());
    engine->shift_clock(step);
    pass(step);
  }
};

TEST_P(ClockSteps, RunningTimersKeepTheTimeThatTheyHaveLeft) {
  expect(1, WorkQueue{.name = "q", .pattern = "q", .deadline = 10s});
  declare("unused", {.expires = 10s});
  fill("q", {"1"});
  expect(2, Consume{"q"});
  pass(4s);
  step_clock();
  pass(6s - 1ms);
  EXPECT_EQ(counts("q").held, 1);
  expect(1, Peek{"unused"});
  pass(100ms);
  EXPECT_EQ(counts("q").held, 0);
  expect(1, Peek{"unused"}, "no-queue");
}

TEST_P(ClockSteps, JobsAreDealtAndDelayedAfterOne) {
  expect(1, WorkQueue{.name = "q", .pattern = "q", .ttl = 24h});
  fill("q", {"before"});
  step_clock();
  expect(1, ToTopic{{"q", "after"}, {.delay = 1s}});
  expect(2, Consume{"q", 1, 10});
  EXPECT_THAT(received(), ElementsAre("before"));
  pass(1s);
  EXPECT_THAT(received(), ElementsAre("after"));
}

INSTANTIATE_TEST_SUITE_P(Hours, ClockSteps, testing::Values(1, -1));

}  // namespace
}  // namespace holler::engine
