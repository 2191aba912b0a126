// Back-pressure, slow subscribers and fairness.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <future>
#include <list>
#include <string>
#include <vector>

#include "tests/e2e/conversation.h"
#include "tests/e2e/traffic.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

// Sends `bytes` again and again, until the connection breaks or this object is destroyed.
class Chatterbox {
 public:
  Chatterbox(const Broker& broker, const std::string& bytes)
      : client_(script(broker)), sending_(std::async(std::launch::async, [this, bytes] {
          while (client_.try_send(bytes)) {
          }
        })) {}
  Chatterbox(const Chatterbox&) = delete;
  Chatterbox& operator=(const Chatterbox&) = delete;
  Chatterbox(Chatterbox&&) = delete;
  Chatterbox& operator=(Chatterbox&&) = delete;
  ~Chatterbox() {
    client_.interrupt();
    sending_.wait();
    client_.reset();  // Or the broker would still have megabytes to work through.
  }

 private:
  LineClient client_;
  std::future<void> sending_;
};

TEST(Flow, ABurstPausesItsPublisherAloneAndLosesNothing) {
  const Broker broker({"--max-backlog", "1MiB"});
  auto bystander = script(broker);
  auto other = subscriber(broker, "other");
  auto reader = subscriber(broker, "t");
  Flood flood(broker, "t");
  ASSERT_TRUE(wait_until([&] { return counter(bystander, "paused_publishers") == 1; }));

  bystander.send("PUBLISH other goes on\n");
  EXPECT_EQ(other.read_line(), "MESSAGE other goes on");
  EXPECT_LT(counter(bystander, "memory_backlog"), 8 * kMiB);

  auto received = read_bulk_messages(reader, "t");
  const auto sent = flood.finish();
  expect_complete(received.get(), "t", sent);
  EXPECT_EQ(counter(bystander, "slow_consumers"), 0);
  EXPECT_TRUE(wait_until([&] { return counter(bystander, "paused_publishers") == 0; }));
}

TEST(Flow, APausedPublisherResumesWhenTheSubscriberLeaves) {
  const Broker broker({"--max-backlog", "1MiB"});
  auto monitor = script(broker);
  auto reader = subscriber(broker, "t");
  Flood flood(broker, "t");
  ASSERT_TRUE(wait_until([&] { return counter(monitor, "paused_publishers") == 1; }));
  reader.reset();
  flood.finish();
  EXPECT_TRUE(wait_until([&] {
    return counter(monitor, "paused_publishers") + counter(monitor, "memory_backlog") == 0;
  }));
}

TEST(Flow, TenReadersGetEverythingAndTheOneThatNeverReadsIsCutOff) {
  const Broker broker({"--max-backlog", "1MiB"});
  auto monitor = script(broker);
  auto stalled = subscriber(broker, "t");
  stalled.run("CLIENT sleepyhead");
  std::list<LineClient> readers;
  std::vector<std::future<Received>> results;
  while (readers.size() < 10) {
    results.push_back(read_bulk_messages(readers.emplace_back(subscriber(broker, "t")), "t"));
  }
  Flood flood(broker, "t");

  ASSERT_TRUE(wait_until([&] { return logged_as_slow(broker, "sleepyhead"); }));
  auto last_words = read_bulk_messages(stalled, "t");
  const auto sent = flood.finish();
  EXPECT_EQ(last_words.get().then, "-ERR slow-consumer");
  EXPECT_EQ(stalled.read_to_end(), Lines{});
  for (auto& result : results) expect_complete(result.get(), "t", sent);
  EXPECT_TRUE(wait_until([&] { return counter(monitor, "slow_consumers") == 1; }));
}

TEST(Flow, TheTimeForAStallCanBeSet) {
  const Broker broker({"--max-backlog", "1MiB", "--max-stall", "200ms"});
  auto stalled = subscriber(broker, "t");
  Flood flood(broker, "t");
  broker.process().wait_for_errors("read less than 1MiB in 200ms");
  EXPECT_EQ(read_bulk_messages(stalled, "t").get().then, "-ERR slow-consumer");
  flood.finish();
}

// Both slow readers take far more than 1 MiB in 3 seconds, and both hold up their publisher all
// the time. They differ only in that somebody else waits for the messages of one of them.
TEST(Flow, ASteadySlowReaderIsCutOffOnlyIfItKeepsOthersWaiting) {
  const Broker broker({"--max-backlog", "1MiB"});
  auto loner = subscriber(broker, "private");
  auto laggard = subscriber(broker, "shared");
  auto eager = subscriber(broker, "shared");
  laggard.run("CLIENT laggard");
  std::atomic<bool> slow = true;
  auto loner_got = read_bulk_messages(loner, "private", [&] { return slow.load(); });
  auto laggard_got = read_bulk_messages(laggard, "shared", [&] { return slow.load(); });
  auto eager_got = read_bulk_messages(eager, "shared");
  Flood to_loner(broker, "private");
  Flood to_both(broker, "shared");

  ASSERT_TRUE(wait_until([&] { return logged_as_slow(broker, "laggard"); }, 2 * kWaitTimeout));
  slow = false;
  const auto sent_to_both = to_both.finish();
  const auto sent_to_loner = to_loner.finish();
  expect_complete(eager_got.get(), "shared", sent_to_both);
  expect_complete(loner_got.get(), "private", sent_to_loner);
  const auto cut = laggard_got.get();
  EXPECT_EQ(cut.then, "-ERR slow-consumer");
  EXPECT_GT(cut.messages * kBulkMessageSize, 16 * kMiB) << "it had about 10 seconds at 4 MiB/s";
}

TEST(Flow, DisconnectModeCutsAtTheLimit) {
  const Broker broker({"--max-backlog", "1MiB", "--slow-subscriber", "disconnect"});
  auto monitor = script(broker);
  auto reader = subscriber(broker, "t");
  reader.run("CLIENT steady");
  // The default mode never cuts a reader like this one.
  auto received =
      read_bulk_messages(reader, "t", [&] { return !logged_as_slow(broker, "steady"); });
  Flood flood(broker, "t");
  ASSERT_TRUE(wait_until([&] { return counter(monitor, "slow_consumers") == 1; }));
  flood.finish();
  EXPECT_EQ(received.get().then, "-ERR slow-consumer");
  EXPECT_TRUE(logged_as_slow(broker, "steady"));
}

TEST(Flow, OneLargeMessageNeverTripsTheLimit) {
  const std::string payload(8 * kMiB, 'x');
  for (const auto* mode : {"pause", "disconnect"}) {
    SCOPED_TRACE(mode);
    const Broker broker(
        {"--max-backlog", "64KiB", "--max-payload", "8MiB", "--slow-subscriber", mode});
    auto reader = subscriber(broker, "t");
    auto publisher = script(broker);
    publisher.send("PUBLISH t " + payload + "\nPING\n");
    EXPECT_EQ(publisher.read_line(), "PONG");
    EXPECT_TRUE(reader.read_line() == "MESSAGE t " + payload);
    EXPECT_EQ(reader.sync(), Lines{});
  }
}

TEST(Flow, UnreadRepliesDoNotPileUp) {
  const Broker broker({"--max-backlog", "256KiB"});
  auto monitor = script(broker);
  const Chatterbox deaf(broker, repeated("HELP\n", 1000));
  EXPECT_TRUE(wait_until([&] {
    EXPECT_LT(counter(monitor, "memory_backlog"), 4 * kMiB);
    return counter(monitor, "slow_consumers") == 1;
  }));
}

TEST(Flow, BusyClientsStarveNobody) {
  const Broker broker;
  auto client = subscriber(broker, "mine");
  std::list<Chatterbox> busy;
  while (busy.size() < kMostThreads) {
    busy.emplace_back(broker, repeated("PUBLISH noise 0123456789\n", 4000));
  }
  ASSERT_TRUE(wait_until([&] { return counter(client, "messages_in") > 0; }));

  auto newcomer = chatter(broker);
  for (int i = 0; i < 10; ++i) {
    newcomer.run("PUBLISH mine x");
    ASSERT_EQ(client.read_line(), "MESSAGE mine x");
  }
}

}  // namespace
}  // namespace holler::test
