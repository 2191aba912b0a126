#include "client/src/future_state.h"

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

TEST(FutureState, KeepsItsFirstValue) {
  detail::FutureState state;
  EXPECT_FALSE(state.wait_until(detail::Clock::now()));
  state.complete(Error("first", ""));
  state.complete({});
  EXPECT_EQ(CODE_OF(state.get()), "first");
}

TEST(FutureState, ATimeoutIsFinal) {
  detail::FutureState state(0ms);
  EXPECT_EQ(CODE_OF(state.get()), "timeout");
  state.complete({});
  EXPECT_EQ(CODE_OF(state.get()), "timeout");
}

}  // namespace
}  // namespace holler::test
