// Credit, the window, heartbeats, and how the broker ends a connection that speaks frames.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "proto/codec.h"
#include "tests/e2e/traffic.h"
#include "tests/proto/sizes.h"
#include "tests/support/frame_client.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void publish_bulk_message(FrameClient& publisher, std::size_t number) {
  v1::ClientFrame frame;
  v1::Batch& batch = *frame.mutable_publish()->add_batches();
  batch.set_topic("t");
  batch.set_payloads(bulk_message("t", number).substr(2));
  publisher.send(frame);
}

// Publishes bulk messages until the broker withholds credit, and returns how many.
std::size_t exhaust_credit(FrameClient& publisher, LineClient& monitor) {
  std::size_t sent = 0;
  EXPECT_TRUE(wait_until([&] {
    while (publisher.credit() > 0) publish_bulk_message(publisher, sent++);
    const bool paused = counter(monitor, "paused_publishers") == 1;
    // Credit may follow the first answer.
    EXPECT_EQ(publisher.sync(), Lines{});
    EXPECT_EQ(publisher.sync(), Lines{});
    return paused && publisher.credit() <= 0;
  }));
  return sent;
}

// Reads bulk messages up to the first thing that is not the next one.
Received take_bulk_messages(FrameClient& reader, bool grant) {
  Received received;
  while (received.then.empty()) {
    const v1::ServerFrame frame = reader.read();
    if (!frame.has_delivery()) received.then = describe(frame);
    for (const v1::Batch& batch : frame.delivery().batches()) {
      wire::for_each_payload(batch, [&](std::string_view payload) {
        const std::string message = batch.topic() + " " + std::string(payload);
        if (received.then.empty() && message == bulk_message("t", received.messages)) {
          ++received.messages;
        } else {
          received.then += "MESSAGE " + message.substr(0, 80);
        }
      });
    }
    if (grant) reader.send("window { bytes: " + std::to_string(reader.last_size()) + " }");
  }
  return received;
}

TEST(FrameFlow, APausedPublisherGetsNoCreditButIsStillServed) {
  const Broker broker({"--max-backlog", "1MiB"});
  auto monitor = script(broker);
  FrameClient reader(broker, "window: 65536");
  reader.subscribe(1, "t");
  FrameClient publisher(broker);
  const std::size_t sent = exhaust_credit(publisher, monitor);
  EXPECT_LT(sent * kBulkMessageSize, 4 * kMiB);

  publisher.subscribe(1, "news");
  monitor.send("PUBLISH news heard\n");
  EXPECT_THAT(describe(publisher.read()), HasSubstr("heard"));
  EXPECT_LE(publisher.credit(), 0);

  monitor.send("PUBLISH t end\n");
  expect_complete(take_bulk_messages(reader, /*grant=*/true), "t", sent);
  publisher.await_credit();
  EXPECT_EQ(counter(monitor, "slow_consumers"), 0);
}

// 26 KB on the wire become 96 MB of lines, five times what all backlogs may hold.
TEST(FrameFlow, AFrameThatExpandsPastTheBudgetCostsItsReaderNothing) {
  const Broker broker({"--max-memory", "64MiB", "--max-payload", "1MiB"});
  auto reader = script(broker);
  reader.run("SUBSCRIBE t");
  constexpr int kMessages = 6000;
  const std::string value(16'000, 'v');
  v1::ClientFrame frame = client_frame(
      "publish { id: 1 batches { topic: 't' headers { name: 'n' value: '" + value + "' } } }");
  add_sizes(*frame.mutable_publish()->mutable_batches(0), kMessages, 0);
  FrameClient publisher(broker);
  publisher.send(frame);

  const std::string line = "MESSAGE;h.n=" + value + " t ";
  for (int i = 0; i < kMessages; ++i) ASSERT_TRUE(reader.read_line() == line) << i;
  EXPECT_EQ(describe(publisher.read()), "result { id: 1 }");
}

TEST(FrameFlow, PublishingWithoutCreditEndsTheConnection) {
  const Broker broker({"--max-backlog", "1MiB"});
  auto monitor = script(broker);
  FrameClient reader(broker, "window: 1");
  reader.subscribe(1, "t");
  FrameClient publisher(broker);
  const std::size_t sent = exhaust_credit(publisher, monitor);
  publish_bulk_message(publisher, sent);
  EXPECT_THAT(publisher.read_to_end(), ElementsAre(R"(goodbye { code: "limit" })"));
  EXPECT_EQ(counter(monitor, "messages_in"), sent);
}

TEST(FrameFlow, OtherFramesOvertakeDeliveriesThatWaitForTheWindow) {
  const Broker broker;
  auto publisher = chatter(broker);
  FrameClient reader(broker, "window: 1");
  reader.subscribe(1, "t");
  publisher.run("PUBLISH t first");
  EXPECT_THAT(describe(reader.read()), HasSubstr("first"));
  const std::size_t overdrawn = reader.last_size() - 1;
  publisher.run("PUBLISH t second");
  EXPECT_EQ(reader.ask("unsubscribe { id: 1 subscription: 1 }"), "result { id: 1 }");
  publisher.run("PUBLISH t third");

  reader.send("window { bytes: " + std::to_string(overdrawn) + " }");
  EXPECT_EQ(reader.sync(), Lines{});
  reader.send("window { bytes: 1000 }");
  EXPECT_THAT(reader.sync(),
              ElementsAre(HasSubstr("second"), "delivery { subscription: 1 ended: true }"));
}

TEST(FrameFlow, ASlowConsumerIsCutOffBetweenFrames) {
  for (const auto* window : {"window: 0", "window: 100000"}) {
    SCOPED_TRACE(window);
    const Broker broker({"--max-backlog", "1MiB"});
    FrameClient stalled(broker, std::string("name: 'sleepyhead' ") + window);
    stalled.subscribe(1, "t");
    Flood flood(broker, "t");
    ASSERT_TRUE(wait_until([&] { return logged_as_slow(broker, "sleepyhead"); }));
    const Received received = take_bulk_messages(stalled, /*grant=*/false);
    EXPECT_EQ(received.then, R"(goodbye { code: "slow-consumer" })");
    EXPECT_EQ(stalled.read_to_end(), Lines{});
    EXPECT_GT(received.messages, 0);
    EXPECT_LT(received.messages, flood.finish());
  }
}

TEST(FrameFlow, StoppingSendsWhatWaitedForTheWindowAndThenGoodbye) {
  Broker broker;
  FrameClient reader(broker, "window: 1");
  reader.subscribe(1, "t");
  FrameClient publisher(broker);
  constexpr std::size_t kCount = 100;
  for (std::size_t number = 0; number < kCount; ++number) {
    publisher.await_credit();
    publish_bulk_message(publisher, number);
  }
  publisher.sync();
  broker.process().signal(SIGTERM);

  const std::string goodbye = R"(goodbye { code: "shutting-down" })";
  const Received received = take_bulk_messages(reader, /*grant=*/false);
  EXPECT_EQ(received.messages, kCount);
  EXPECT_EQ(received.then, goodbye);
  EXPECT_EQ(reader.read_to_end(), Lines{});
  EXPECT_EQ(publisher.read_to_end(), Lines{goodbye});
  reader.stream().close();
  publisher.stream().close();
  EXPECT_EQ(broker.process().wait(), 0);
}

TEST(Heartbeats, KeepAClientThatAnswersAndDropOneThatIsSilent) {
  const Broker broker;
  FrameClient without(broker);
  EXPECT_EQ(without.welcome().heartbeat_ms(), 0);
  EXPECT_EQ(FrameClient(broker, "heartbeat_ms: 1").welcome().heartbeat_ms(), 50);
  EXPECT_EQ(FrameClient(broker, "heartbeat_ms: 4000000").welcome().heartbeat_ms(), 3'600'000);

  FrameClient client(broker, "name: 'fading' heartbeat_ms: 400");
  auto last_spoke = std::chrono::steady_clock::now();
  for (int beat = 0; beat < 5; ++beat) {
    last_spoke = std::chrono::steady_clock::now();
    ASSERT_EQ(client.ask("heartbeat {}"), "heartbeat { }");
  }
  Lines rest = client.read_to_end();
  EXPECT_GE(std::chrono::steady_clock::now() - last_spoke, std::chrono::milliseconds(1150));
  std::erase(rest, "heartbeat { }");
  EXPECT_THAT(rest, ElementsAre(R"(goodbye { code: "timeout" })"));
  broker.process().wait_for_errors("fading");
  EXPECT_EQ(without.sync(), Lines{});
}

}  // namespace
}  // namespace holler::test
