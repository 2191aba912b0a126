#include "client/src/receive/replay_position.h"

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

TEST(ReplayPosition, ResumesWithAReplayThatWasAnnouncedAndNeverCame) {
  for (const auto& [first_seq, after] : {std::pair{7U, 6U}, {0U, 9U}}) {
    detail::ReplayPosition position({.last = 3});
    v1::Result result;
    result.set_number(9);
    result.set_first_seq(first_seq);
    position.on_subscribed(result);
    position.on_disconnected();
    v1::Subscribe again;
    position.fill(again);
    EXPECT_EQ(again.after(), after);
  }
}

TEST(ReplayPosition, ASeqFromAnotherStoreHidesNothing) {
  detail::ReplayPosition position({.after = 1000});
  position.restart_after_gap();
  v1::Result result;
  result.set_number(2);
  result.set_first_seq(1);
  position.on_subscribed(result);
  position.on_disconnected();
  v1::Subscribe again;
  position.fill(again);
  EXPECT_EQ(again.after(), 0U);
}

TEST(ReplayPosition, AfterAReplayOfNothingOnlySeqOneProvesThatThereIsNoGap) {
  for (const std::uint64_t first : {1U, 2U}) {
    detail::ReplayPosition position({.last = 0});
    position.on_subscribed({});
    position.on_disconnected();
    EXPECT_EQ(position.advance({.seqs = {first}}), first != 1);
    EXPECT_FALSE(position.advance({.seqs = {9}}));
  }
}

}  // namespace
}  // namespace holler::test
