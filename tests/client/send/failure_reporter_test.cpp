#include "client/src/send/failure_reporter.h"

#include <thread>

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

TEST(FailureReporter, TellsFuturesAndCountsTheOtherItemsForOnError) {
  Strings errors;
  detail::FailureReporter reporter([&](const Error& error) { errors.emplace_back(error.what()); });
  const auto refused = std::make_shared<detail::FutureState>();
  const auto accepted = std::make_shared<detail::FutureState>();
  detail::PendingFrame frame;
  frame.add(accepted);
  frame.add(nullptr);
  frame.add(refused);
  frame.add(nullptr);
  reporter.fail(frame, 1, 3, {"denied", "no"});
  EXPECT_EQ(errors, Strings{"denied: 2 messages: no"});
  EXPECT_EQ(CODE_OF(refused->get()), "denied");
  EXPECT_FALSE(accepted->wait_until(detail::Clock::now()));
}

TEST(FailureReporter, TheNextFlushThrowsAndSoDoesThePublishersOwn) {
  detail::FailureReporter reporter([](const Error&) {});
  detail::PendingFrame frame{.id = 5};
  frame.add(nullptr);
  reporter.fail(frame, {"denied", "no"});
  EXPECT_EQ(CODE_OF(reporter.throw_unflushed(4)), "none");
  const auto flush_twice = [&] {
    EXPECT_EQ(CODE_OF(reporter.throw_unflushed(5)), "denied");
    EXPECT_EQ(CODE_OF(reporter.throw_unflushed(5)), "none");
  };
  std::thread(flush_twice).join();
  flush_twice();
}

}  // namespace
}  // namespace holler::test
