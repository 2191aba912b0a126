// Limits on one connection, and the shares of --max-memory.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <string>

#include "tests/e2e/conversation.h"
#include "tests/e2e/raw_websocket.h"
#include "tests/e2e/traffic.h"
#include "tests/support/frame_client.h"
#include "tests/support/http_client.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

TEST(Limits, AConnectionTooManyIsToldSoInItsOwnProtocol) {
  const Broker broker({"--max-connections", "2"});
  auto first = chatter(broker);
  const RawWebSocket second(broker);
  EXPECT_THAT(LineClient(broker.endpoint()).read_to_end(),
              testing::ElementsAre(testing::MatchesRegex("-ERR limit .*--max-connections.*")));
  EXPECT_EQ(HttpClient(broker).get("/v1/topics").error_code(), "limit");
  EXPECT_THAT(FrameClient(frame_endpoint(broker)).read_to_end(),
              testing::ElementsAre(testing::MatchesRegex("goodbye .*limit.*")));
  broker.process().wait_for_errors("refusing new clients");
  EXPECT_EQ(first.sync(), Lines{});

  first.close();
  EXPECT_TRUE(wait_until([&] { return LineClient(broker.endpoint()).ask("PING") == "PONG"; }));
}

TEST(Limits, ThePayloadLimitCountsUnescapedBytes) {
  const Broker broker({"--max-payload", "1KiB"});
  const std::string fits(kKiB, 'x');
  const auto zeros = repeated("\\x00", kKiB);
  expect_conversations(
      broker, {{"PUBLISH t " + fits + "\r\n", {"+OK"}, {"MESSAGE t " + fits}},
               {"PUBLISH;escaped t " + zeros + "\n", {"+OK"}, {"MESSAGE;escaped t " + zeros}},
               {fits + "\n", {}, {fits}}});
  expect_closed(
      broker,
      {{"PING\nPUBLISH t " + fits + "x\nlate\n", {"PONG", "-ERR too-long"}, {}},
       {"PUBLISH;escaped t " + zeros + "x\nlate\n", {"-ERR too-long"}, {}},
       {fits + "x\nlate\n", {"-ERR too-long"}, {}},
       // This line never ends, and the error must not be lost to a reset while it is being sent.
       {"PUBLISH t " + std::string(kMiB, 'x'), {"-ERR too-long"}, {}}});
}

TEST(Limits, TheDefaultPayloadLimitIsSixteenMebibytes) {
  const Broker broker;
  const std::string payload(16 * kMiB, 'x');
  auto client = subscriber(broker, "t");
  EXPECT_TRUE(client.ask("PUBLISH t " + payload) == "MESSAGE t " + payload);
  expect_closed(broker, {{"PUBLISH t " + payload + "x\n", {"-ERR too-long"}, {}}});
}

TEST(Limits, OversizedHeadersAreRefusedWithoutAClose) {
  const auto large = "h." + std::string(255, 'n') + "=" + std::string(15 * kKiB, 'v');
  expect_conversations(
      Broker(),
      {{"PUBLISH;" + large + " t x\n", {"+OK"}, {"MESSAGE;" + large + " t x"}},
       {"PUBLISH;h.a=" + std::string(16 * kKiB, 'v') + " t x\nPING\n",
        {"-ERR too-long", "PONG"},
        {}},
       {"PUBLISH;h." + std::string(256, 'n') + "=v t x\nPING\n", {"-ERR syntax", "PONG"}, {}}});
}

TEST(Limits, SubscriptionsAreLimitedPerConnection) {
  const Broker broker({"--max-subscriptions", "2"});
  auto client = subscriber(broker, "a");
  client.run("SUBSCRIBE b");
  EXPECT_EQ(code(client.ask("SUBSCRIBE c")), "-ERR limit");
  EXPECT_EQ(code(client.ask("SUBSCRIBE a")), "+OK");
  EXPECT_EQ(code(script(broker).ask("SUBSCRIBE c")), "+OK");
  client.run("UNSUBSCRIBE a");
  EXPECT_EQ(code(client.ask("SUBSCRIBE c")), "+OK");
}

TEST(Memory, FullInputCutsTheOldestUnfinishedLine) {
  const Broker broker({"--max-memory", "8MiB", "--max-payload", "256KiB"});
  const std::string payload(100 * kKiB, 'x');
  auto reader = subscriber(broker, "t");
  // Connected in one order and started in the other: it is the line's age that counts.
  std::list<LineClient> writers;
  while (writers.size() < 12) writers.push_front(script(broker));
  for (auto& writer : writers) {
    writer.send("PUBLISH t " + payload);
    let_broker_read(broker);
  }

  EXPECT_EQ(codes(writers.front().read_to_end()), Lines{"-ERR limit"});
  EXPECT_TRUE(wait_until([&] { return counter(reader, "memory_input") <= 8 * kMiB * 13 / 100; }));
  EXPECT_GE(counter(reader, "memory_input"), payload.size());
  writers.back().send("\n");
  EXPECT_TRUE(reader.read_line() == "MESSAGE t " + payload);
  writers.clear();
  EXPECT_TRUE(wait_until([&] { return counter(reader, "memory_input") < kKiB; }));
}

TEST(Memory, FullBacklogsPausePublishersAndThenCutTheLargestThatIsNotRead) {
  // Nobody can reach --max-backlog here, for the whole share is smaller.
  const Broker broker({"--max-memory", "32MiB", "--max-payload", "64KiB"});
  auto monitor = script(broker);
  auto hoarder = subscriber(broker, "t");
  hoarder.run("CLIENT hoarder");
  auto modest = subscriber(broker, "few");
  auto publisher = script(broker);
  std::size_t few = 0;
  while (counter(publisher, "memory_backlog") < 256 * kKiB) {
    publisher.send("PUBLISH " + bulk_message("few", few++) + "\n");
  }
  publisher.send("PUBLISH few end\n");

  Flood flood(broker, "t");
  bool paused = false;
  ASSERT_TRUE(wait_until([&] {
    EXPECT_LE(counter(monitor, "memory_backlog"), 32 * kMiB * 30 / 100);
    paused = paused || counter(monitor, "paused_publishers") > 0;
    return logged_as_slow(broker, "hoarder");
  }));
  EXPECT_TRUE(paused);
  auto last_words = read_bulk_messages(hoarder, "t");
  flood.finish();
  EXPECT_EQ(last_words.get().then, "-ERR slow-consumer");
  expect_complete(read_bulk_messages(modest, "few").get(), "few", few);
}

TEST(Memory, FullSubscriptionsRefuseMoreAndStopNothingElse) {
  const Broker broker({"--max-memory", "1MiB", "--max-payload", "16KiB"});
  auto other = subscriber(broker, "t");
  auto greedy = script(broker);
  std::string subscriptions;
  for (int i = 0; i < 5000; ++i) subscriptions += "SUBSCRIBE n." + std::to_string(i) + "\n";
  greedy.send(subscriptions);
  const auto replies = codes(greedy.sync());
  ASSERT_EQ(replies.size(), 5000);
  EXPECT_EQ(replies[500], "+OK");
  EXPECT_EQ(replies.back(), "-ERR limit");
  EXPECT_THAT(counter(other, "memory_subscriptions"),
              testing::AllOf(testing::Gt(kMiB * 30 / 100), testing::Le((kMiB * 40 / 100) + kKiB)));
  const auto another = "SUBSCRIBE " + std::string(200, 'a');
  EXPECT_EQ(code(other.ask(another)), "-ERR limit");

  auto ann = chatter(broker);
  chatter(broker).send("still here\n");
  EXPECT_EQ(ann.read_line(), "still here");
  ann.run("PUBLISH t x");
  EXPECT_EQ(other.read_line(), "MESSAGE t x");

  greedy.close();
  EXPECT_TRUE(wait_until([&] { return code(other.ask(another)) == "+OK"; }));
}

}  // namespace
}  // namespace holler::test
