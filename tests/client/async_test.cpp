// Continuations, coroutines, the calls that do not wait, and executors.

#include <coroutine>
#include <deque>
#include <thread>

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

struct Coroutine {
  struct promise_type {
    // NOLINTBEGIN(readability-convert-member-functions-to-static): they are called on an object.
    Coroutine get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
    // NOLINTEND(readability-convert-member-functions-to-static)
  };
};

// An executor whose work runs only when the test says.
class ManualExecutor {
 public:
  void post(std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    work_.push_back(std::move(work));
  }
  bool has_work() {
    const std::scoped_lock lock(mutex_);
    return !work_.empty();
  }
  void run_one() {
    ASSERT_TRUE(wait_until([&] { return has_work(); }));
    std::unique_lock lock(mutex_);
    const auto work = std::move(work_.front());
    work_.pop_front();
    lock.unlock();
    work();
  }

 private:
  std::mutex mutex_;
  std::deque<std::function<void()>> work_;
};

class Async : public ProxyTest {
 protected:
  auto log_outcome() {
    return [this](const auto& future) { log.add(CODE_OF(future.get())); };
  }
  Client::Callback log_payload() {
    return [this](const Message& message) {
      log.add(std::string(message.payload()) + (std::this_thread::get_id() == own ? " here" : ""));
    };
  }
  Client on_executor() {
    Options options = recording_options();
    options.executor = [this](std::function<void()> work) { executor.post(std::move(work)); };
    return connect(std::move(options));
  }

  const std::thread::id own = std::this_thread::get_id();
  TextLog log;
  ManualExecutor executor;
};

TEST_F(Async, AContinuationRunsOnceWhateverBecomesOfItsFuture) {
  auto client = through_proxy(recording_options());
  const auto done = client.publish_confirmed("t", "");
  done.get();
  done.then([&, only_moves = std::make_unique<int>()](const auto&) { log.add("late"); });
  client.request("nobody", "").then(log_outcome());
  log.await(2);
  take_down(client);
  client.request("t", "", {.timeout = 10ms}).then(log_outcome());
  log.await(3);
  client.publish_confirmed("t", "").then(log_outcome());
  EXPECT_EQ(CODE_OF(client.close(0ms)), "none");
  done.then(log_outcome());
  EXPECT_THAT(log.all(), ElementsAre("late", "no-responders", "timeout", "closed", "none"));
}

Coroutine converse(Client& client, TextLog& log) {
  co_await client.declare_queue_async("q", "t");
  co_await client.keep_async("h");
  co_await client.publish_confirmed("t", "awaited as a temporary");
  try {
    co_await client.request("nobody", "");
  } catch (const Error& error) {
    log.add(error.code());
  }
}

TEST_F(Async, FuturesCanBeAwaited) {
  auto client = connect();
  converse(client, log);
  EXPECT_THAT(log.await(1), ElementsAre("no-responders"));
  EXPECT_EQ(client.peek_queue("q").size(), 1);
}

TEST_F(Async, CallsThatDoNotWaitKeepTheirOrderEvenWhileDisconnected) {
  auto client = through_proxy(recording_options());
  take_down(client);
  client.publish("t", "before");
  const auto declared = client.declare_queue_async("q", "t");
  const auto consumer = client.consume_async("q", [&](Job job) {
    log.add("job " + std::string(job.payload()));
    job.ack();
  });
  const auto subscription = client.subscribe_async("t", log_payload());
  client.subscribe_async("t", log_payload()).cancel();
  client.publish("t", "after");
  EXPECT_FALSE(subscription.ready().wait_for(0ms));
  proxy.set_down(false);
  EXPECT_THAT(log.await(2), testing::UnorderedElementsAre("after", "job after"));
  client.close();
  EXPECT_EQ(log.all().size(), 2);
  EXPECT_THAT(errors.all(), IsEmpty());
}

TEST_F(Async, ARefusalThatNobodyAsksForGoesToOnError) {
  auto client = through_proxy(recording_options());
  take_down(client);
  const auto watched = client.consume_async("watched", [](Job) {});
  const auto ready = watched.ready();
  const auto ignored = client.consume_async("ignored", [](Job) {});
  proxy.set_down(false);
  EXPECT_EQ(CODE_OF(ready.get()), "no-queue");
  EXPECT_THAT(errors.await(1), ElementsAre(StartsWith("no-queue: the consumer of ignored")));
}

TEST_F(Async, AnErrorThatAFutureHasReportedIsNotThrownAgain) {
  auto client = connect();
  EXPECT_EQ(CODE_OF(client.publish_confirmed("t", "", {.delay = 1s}).get()), "no-queue");
  EXPECT_EQ(CODE_OF(client.flush()), "none");
  const auto unasked = client.publish_confirmed("t", "", {.delay = 1s});
  EXPECT_EQ(CODE_OF(client.flush()), "no-queue");
  for (int i = 0; i < 500; ++i) static_cast<void>(client.publish_confirmed("t", "", {.delay = 1s}));
  EXPECT_EQ(CODE_OF(client.close()), "no-queue");
}

TEST_F(Async, AnExecutorRunsTheCallbacksAndClosingNeedsNone) {
  auto client = on_executor();
  const auto subscription = client.subscribe("t", log_payload());
  client.publish("t", "first");
  executor.run_one();
  client.publish("t", "second");
  client.close();
  EXPECT_THAT(log.all(), ElementsAre("first here", "second here"));
  EXPECT_THAT(events.all(), ElementsAre("closed"));
}

TEST_F(Async, WorkThatAnExecutorRunsLateDoesNothing) {
  {
    auto client = on_executor();
    const auto subscription = client.subscribe("t", log_payload());
    client.publish("t", "cancelled");
    ASSERT_TRUE(wait_until([&] { return executor.has_work(); }));
  }
  executor.run_one();
  EXPECT_THAT(log.all(), IsEmpty());
}

TEST_F(Async, ACallbackOnAnExecutorMayDestroyTheClient) {
  auto client = std::make_unique<Client>(on_executor());
  const auto subscription = client->subscribe("t", [&](const Message&) {
    client->request("nobody", "").then([&](const auto&) { log.add("continued"); });
    client.reset();
  });
  client->publish("t", "");
  executor.run_one();
  EXPECT_THAT(log.all(), ElementsAre("continued"));
}

}  // namespace
}  // namespace holler::test
