// What callbacks may do, when they stop, and what happens when they are slow.

#include <array>
#include <stdexcept>
#include <thread>

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using Callback = ClientTest;
using Close = ClientTest;

constexpr std::size_t kLarge = 64 * 1024;

// Publishes until it is destroyed.
std::jthread flood(Client client) {
  return std::jthread([client = std::move(client)](const std::stop_token& stop) mutable {
    while (!stop.stop_requested()) {
      for (int i = 0; i < 50; ++i) client.publish("flood", "x");
      client.flush();
    }
  });
}

class Reentry : public ClientTest {
 protected:
  enum class From { kMessage, kError, kEvent };
  void call_everything_and_destroy_the_client(From from);
};

void Reentry::call_everything_and_destroy_the_client(From from) {
  auto peer = connect({.timeout = kWaitTimeout, .reconnect_delay = 2ms});
  auto echo = peer.serve("echo", [](const Message& m) { return std::string(m.payload()); });
  std::optional<Client> client;
  TextLog steps;
  Gate ready;
  const auto everything = [&] {
    ready.pass();
    auto inbox = client->subscribe("inner");
    client->publish("inner", "pulled");
    client->flush();
    steps.add(next_payload(inbox));
    steps.add(client->request("echo", "answered", {kWaitTimeout}).get().payload());
    client->close();
    steps.add(CODE_OF(client->publish("inner", "late")));
    client.reset();
    steps.add("destroyed");
  };
  Options options = recording_options();
  options.on_error = [&](const Error&) { everything(); };
  options.on_event = [&](const Event& event) {
    if (event.kind == Event::Kind::kReconnected) everything();
  };
  client = connect(options);
  const auto trigger = client->serve("trigger", [&](const Message&) {
    if (from == From::kError) throw std::runtime_error("on purpose");
    everything();
    return "";
  });

  if (from == From::kEvent) {
    broker.restart();
    ASSERT_TRUE(wait_until([&] { return echo.gaps() > 0 && peer.is_connected(); }));
    peer.stats();
  } else {
    peer.publish("trigger", "");
  }
  ready.open();
  EXPECT_THAT(steps.await(4), ElementsAre("pulled", "answered", "closed", "destroyed"));
}

TEST_F(Reentry, FromAMessageCallback) { call_everything_and_destroy_the_client(From::kMessage); }
TEST_F(Reentry, FromOnError) { call_everything_and_destroy_the_client(From::kError); }
TEST_F(Reentry, FromOnEvent) { call_everything_and_destroy_the_client(From::kEvent); }

TEST_F(Callback, NoneRunsAfterItsHandleOrClientIsDestroyedUnderTraffic) {
  const auto traffic = flood(connect());
  std::atomic<int> late = 0;
  for (int round = 0; round < 40; ++round) {
    std::optional client = connect();
    std::atomic<bool> called = false;
    const auto gone = std::make_shared<std::atomic<bool>>(false);
    auto subscription = client->subscribe("flood", [&, gone](const Message&) {
      called = true;
      called.notify_one();
      if (*gone) ++late;
    });
    called.wait(false);
    if (round % 2 == 0) {
      subscription = {};
    } else {
      client.reset();
    }
    *gone = true;
    EXPECT_EQ(gone.use_count(), 1) << "the callback itself is destroyed";
  }
  EXPECT_EQ(late, 0);
}

TEST_F(Callback, CancelWaitsForItButNotFromInside) {
  auto client = connect();
  TextLog steps;
  Gate gate;
  Subscription subscription;
  subscription = client.subscribe("t", [&](const Message&) {
    subscription.cancel();
    gate.pass();
    steps.add("returned");
  });
  for (int i = 0; i < 10; ++i) client.publish("t", "");
  gate.await_arrival();
  std::jthread other([&] {
    steps.add("cancelling");
    subscription.cancel();
    steps.add("cancelled");
  });
  steps.await(1);
  client.stats();
  gate.open();
  other.join();
  client.close();
  EXPECT_THAT(steps.all(), ElementsAre("cancelling", "returned", "cancelled"));
}

TEST_F(Callback, AnExceptionReachesOnErrorAndTheNextMessageComes) {
  Options options = recording_options();
  options.on_error = [&](const Error& error) {
    errors.add(error.what());
    throw std::logic_error("this one too");
  };
  auto client = connect(options);
  const auto subscription = client.subscribe("t", [](const Message& message) {
    throw std::runtime_error(std::string(message.payload()));
  });
  client.publish("t", "one");
  client.publish("t", "two\n");
  EXPECT_THAT(errors.await(2), ElementsAre("callback: one", "callback: two\\x0a"));
}

class SlowReader : public testing::Test {
 protected:
  Client connect(Options options) const {
    return Client::connect(url_of(broker.frame_port()), std::move(options));
  }

  Broker broker{{"--max-backlog", "256KiB", "--max-payload", "64KiB"}};
  const std::string large = std::string(kLarge, 'x');
};

TEST_F(SlowReader, PushesBackOnThePublisherAndLosesNothing) {
  auto reader = connect({.timeout = kWaitTimeout, .receive_buffer = kLarge});
  Gate gate;
  std::size_t received = 0;
  const auto subscription = reader.subscribe("t", [&](const Message&) {
    gate.pass();
    ++received;
  });
  auto writer = connect({.timeout = 200ms, .send_buffer = kLarge});
  std::size_t sent = 0;
  while (CODE_OF(writer.publish("t", large)) == "none") ASSERT_LT(++sent, 64U);
  EXPECT_EQ(CODE_OF(writer.publish("t", large)), "buffer-full");
  EXPECT_FALSE(writer.try_publish("t", large));
  EXPECT_EQ(CODE_OF(writer.flush(1ms)), "timeout");
  reader.publish_confirmed("elsewhere", "results still flow").get();

  gate.open();
  writer.flush(kWaitTimeout);
  reader.close();
  EXPECT_EQ(received, sent);
  EXPECT_EQ(subscription.gaps(), 0U);
}

TEST_F(SlowReader, TwoServicesThatPublishToEachOtherCannotHang) {
  TextLog failures;
  const Options options{.timeout = 200ms, .send_buffer = kLarge, .receive_buffer = kLarge};
  std::array clients{connect(options), connect(options)};
  const auto multiply = [&](Client& client, const char* from, const char* to) {
    return client.subscribe(from, [&, to](const Message&) {
      if (!failures.all().empty()) return;
      failures.add(error_of([&] {
                     while (true) client.publish(to, large);
                   }).code());
    });
  };
  const auto one = multiply(clients[0], "a", "b");
  const auto other = multiply(clients[1], "b", "a");
  clients[0].publish("a", "start");
  EXPECT_THAT(failures.await(1), testing::Each("buffer-full"));
}

TEST_F(SlowReader, AFullInboxHoldsUpTheOthersUntilItIsPulledOrCancelled) {
  auto client = connect({.timeout = kWaitTimeout, .receive_buffer = 0});
  auto neglected = client.subscribe("neglected");
  auto wanted = client.subscribe("wanted");
  for (const bool pull : {true, false}) {
    client.publish("neglected", large);
    client.publish("wanted", "here");
    client.flush();
    EXPECT_FALSE(wanted.next(20ms));
    if (pull) {
      EXPECT_EQ(next_payload(neglected), large);
    } else {
      neglected.cancel();
    }
    EXPECT_EQ(next_payload(wanted), "here");
  }
}

TEST_F(Close, RunsTheRemainingCallbacksAndSendsWhatTheyPublish) {
  auto observer = connect();
  auto results = observer.subscribe("done");
  Options options = recording_options();
  options.receive_buffer = 1000;
  auto client = connect(options);
  auto unread = client.subscribe("work");
  const auto worker =
      client.subscribe("work", [&](const Message& job) { client.publish("done", job.payload()); });
  for (int i = 0; i < 2000; ++i) client.publish("work", std::to_string(i));
  client.close();
  EXPECT_THAT(events.all(), ElementsAre("closed"));
  for (int i = 0; i < 2000; ++i) {
    ASSERT_EQ(next_payload(results), std::to_string(i));
    ASSERT_EQ(next_payload(unread), std::to_string(i));
  }
  EXPECT_EQ(CODE_OF(unread.next(kWaitTimeout)), "closed");
  EXPECT_EQ(CODE_OF(client.subscribe("t")), "closed");
  EXPECT_EQ(CODE_OF(client.close()), "none");
}

TEST_F(Close, SaysSoWhenItHasToDropMessages) {
  auto client = connect();
  int calls = 0;
  const auto subscription = client.subscribe("t", [&](const Message&) {
    ++calls;
    EXPECT_TRUE(wait_until([&] { return CODE_OF(client.stats()) != "none"; }));
  });
  client.publish("t", "handled");
  client.publish("t", "dropped");
  client.flush();
  EXPECT_EQ(CODE_OF(client.close(50ms)), "timeout");
  EXPECT_LE(calls, 1);
}

TEST_F(Close, TheDestructorSendsWhatWasPublished) {
  auto observer = connect();
  auto inbox = observer.subscribe("t");
  const std::string large(20 * kLarge, 'x');
  {
    auto client = connect();
    for (int i = 0; i < 3; ++i) client.publish("t", large);
  }
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(next_payload(inbox) == large);
}

}  // namespace
}  // namespace holler::test
