#include "client/cli/confirm_tracker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "client/src/future_state.h"

namespace holler::cli {
namespace {

TEST(ConfirmTracker, GroupsFailedLinesIntoRangesByErrorAndThrowsTheFirst) {
  ConfirmTracker tracker;
  for (const std::string_view code : {"", "denied", "denied", "unknown-outcome", "denied", ""}) {
    const auto state = std::make_shared<detail::FutureState>();
    if (!code.empty()) state->complete(Error(code, "why"));
    state->complete({});
    tracker.add(Future<void>(state), 1);
  }
  tracker.wait_for_all();
  std::vector<std::string> lines;
  const auto report = [&] {
    tracker.report([&](std::string_view line) { lines.emplace_back(line); });
  };
  EXPECT_THAT(report, testing::ThrowsMessage<Error>(testing::StartsWith("denied")));
  EXPECT_THAT(lines, testing::ElementsAre("refused (denied): lines 2-3, 5",
                                          "in doubt (unknown-outcome): line 4",
                                          testing::HasSubstr("up to 6 was accepted")));
}

}  // namespace
}  // namespace holler::cli
