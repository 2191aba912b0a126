#include "client/src/receive/callback_queue.h"

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

// Runs the queue on the test's own thread, so the methods that need the lock are called without.
class CallbackQueueTest : public testing::Test {
 protected:
  std::shared_ptr<detail::SubscriptionState> push(const std::string& letters,
                                                  Client::Callback callback) {
    auto state = std::make_shared<detail::SubscriptionState>();
    state->callback = std::make_shared<const Client::Callback>(std::move(callback));
    v1::Batch batch;
    batch.set_payloads(letters);
    while (batch.sizes_size() < std::ssize(letters)) batch.add_sizes(1);
    queue.push({state, detail::BatchCursor(batch)});
    return state;
  }
  Strings run() {
    queue.post(Event{Event::Kind::kClosed});
    queue.run();
    return log;
  }

  Strings log;
  Client::Callback record = [this](const Message& message) { log.emplace_back(message.payload()); };
  std::mutex mutex;
  std::condition_variable progress;
  detail::CallbackQueue queue{
      {.on_event = [this](const Event&) { log.emplace_back("event"); },
       .on_error = [this](const Error& error) { log.emplace_back(error.what()); }},
      mutex,
      progress,
      [this](const auto&, bool handled) { log.emplace_back(handled ? "handled" : "dropped"); }};
};

TEST_F(CallbackQueueTest, RunsTasksInOrderAndReportsExceptions) {
  push("ab", record);
  queue.post(Error("code", "text"));
  push("c", [](const Message&) { throw std::runtime_error("oops"); });
  EXPECT_EQ(run(),
            (Strings{"a", "b", "handled", "code: text", "callback: oops", "handled", "event"}));
}

TEST_F(CallbackQueueTest, CancellingStopsInTheMiddleOfABatch) {
  std::shared_ptr<detail::SubscriptionState> state;
  state = push("ab", [&](const Message& message) {
    record(message);
    state->cancelled = true;
  });
  EXPECT_EQ(run(), (Strings{"a", "dropped", "event"}));
}

TEST_F(CallbackQueueTest, DiscardsOnlyTheDeliveriesThatMatch) {
  const auto first = push("a", record);
  push("b", record);
  queue.discard_deliveries(
      [&](const detail::CallbackQueue::Delivery& each) { return each.state == first; });
  EXPECT_TRUE(queue.has_deliveries());
  EXPECT_EQ(run(), (Strings{"dropped", "b", "handled", "event"}));
  EXPECT_FALSE(queue.has_deliveries());
}

TEST_F(CallbackQueueTest, CountsTheErrorsBeyondItsLimit) {
  for (int i = 0; i < 10'003; ++i) queue.post(Error("code", "text"));
  ASSERT_EQ(run().size(), 10'002);
  EXPECT_THAT(log[10'000], testing::StartsWith("limit: 3 more errors"));
}

}  // namespace
}  // namespace holler::test
