#include "client/src/outcome.h"

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

TEST(Outcome, KeepsItsFirstValue) {
  detail::Outcome outcome;
  EXPECT_FALSE(outcome.wait_until(detail::Clock::now()));
  outcome.complete(Error("first", ""));
  outcome.complete({});
  EXPECT_EQ(CODE_OF(outcome.get()), "first");
}

TEST(Outcome, ATimeoutIsFinal) {
  detail::Outcome outcome(0ms);
  EXPECT_EQ(CODE_OF(outcome.get()), "timeout");
  outcome.complete({});
  EXPECT_EQ(CODE_OF(outcome.get()), "timeout");
}

}  // namespace
}  // namespace holler::test
