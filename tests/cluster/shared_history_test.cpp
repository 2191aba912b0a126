// Kept topics on two brokers that share PostgreSQL. Unless a test joins them by a bridge, all goes
// by the store.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>

#include "broker/store/postgres/client/connection.h"
#include "tests/e2e/worker.h"
#include "tests/support/postgres.h"
#include "tests/support/valkey.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

std::uint64_t seq_in(const std::string& line) {
  return std::stoull(Job(line).attributes.at("seq"));
}

class KeptAcrossBrokers : public testing::Test {
 protected:
  std::string nth_message(std::uint64_t n, const std::string& rest) const {
    return "MESSAGE;seq=" + std::to_string(start + n) + " " + rest;
  }

  const std::string url = Postgres::shared().create_database();
  Broker one{{"--store", url}};
  Broker other{{"--store", url, "--threads", "2"}};
  // Where seq has jumped to.
  const std::uint64_t start = static_cast<std::uint64_t>(
      postgres::Connection({.url = url}).query("SELECT newest FROM history_state").number());
};

TEST_F(KeptAcrossBrokers, EachSubscriberGetsAllInOneOrderThoughOnlyTheLastIsKept) {
  constexpr std::size_t kEach = 1500;
  std::array listeners{subscriber(one, "t.*"), subscriber(other, "t.*")};
  Worker first(one, "KEEP;count=1 t.*");
  Worker second(other);
  for (std::size_t at = 0; at < kEach; ++at) {
    first.client().send("PUBLISH t.one " + std::to_string(at) + "\n");
    second.client().send("PUBLISH t.other " + std::to_string(at) + "\n");
  }
  first.must("");
  second.must("");
  std::array<Lines, 2> heard;
  std::map<std::string, std::size_t> counts;
  for (std::uint64_t seq = 1; seq <= 2 * kEach; ++seq) {
    heard[0].push_back(listeners[0].read_line());
    heard[1].push_back(listeners[1].read_line());
    const Job message(heard[0].back());
    ASSERT_EQ(seq_in(heard[0].back()), start + seq);
    ASSERT_EQ(message.payload, std::to_string(counts[message.topic]++));
  }
  EXPECT_EQ(heard[0], heard[1]);
  for (LineClient& listener : listeners) EXPECT_EQ(listener.sync(), Lines{});
}

TEST_F(KeptAcrossBrokers, AReplayJoinsABusyStreamWithNoGapOrRepeat) {
  Worker publisher(one, "KEEP;count=1000000 all\nKEEP;count=1 last\nPUBLISH last 0");
  std::atomic<bool> done = false;
  auto publishing = std::async(std::launch::async, [&] {
    for (std::size_t count = 1; !done; ++count) {
      const std::string number = std::to_string(count);
      publisher.must("PUBLISH all " + number + "\nPUBLISH last " + number);
    }
  });
  const auto read_on = [&](const std::string& subscription, std::optional<std::uint64_t> next) {
    LineClient reader = script(other);
    reader.run("SUBSCRIBE;" + subscription);
    for (std::size_t left = 100; left > 0; --left) {
      const std::string line = reader.read_line();
      ASSERT_THAT(line, testing::StartsWith("MESSAGE;seq="));
      const std::uint64_t number = std::stoull(Job(line).payload);
      ASSERT_EQ(number, next.value_or(number));
      next = number + 1;
    }
  };
  EXPECT_NO_THROW({
    read_on("last=1 last", std::nullopt);
    read_on("after=0 all", 1);
    read_on("after=" + std::to_string(start + 180) + " all", 91);
    read_on("last=1 last", std::nullopt);
  });
  done = true;
  publishing.get();
}

TEST_F(KeptAcrossBrokers, APublishRightBehindAForgetStillReachesBoth) {
  Worker publisher(one, "KEEP t");
  std::array listeners{subscriber(one, "t"), subscriber(other, "t")};
  Worker admin(one);
  postgres::Connection database({.url = url, .autocommit = true});
  // The FORGET waits for the turn, so the publish is still taken for a kept one.
  database.execute("SELECT pg_advisory_lock(1215261810, 1)");
  admin.client().send("FORGET t\n");
  let_broker_read(one);
  publisher.client().send("PUBLISH t late\n");
  let_broker_read(one);
  database.execute("SELECT pg_advisory_unlock(1215261810, 1)");
  admin.must("");
  for (LineClient& listener : listeners) {
    EXPECT_EQ(listener.read_line(), nth_message(1, "t late"));
    EXPECT_EQ(listener.sync(), Lines{});
  }
}

TEST_F(KeptAcrossBrokers, TheRoomStaysBareAndHasNoEcho) {
  // The first client of each has the same number there.
  auto ann = chatter(one);
  Broker third({"--store", url});
  auto bob = chatter(third);
  ann.run("KEEP room");
  ann.send("hello\n");
  EXPECT_EQ(bob.read_line(), "hello");
  bob.send("hello to you\n");
  EXPECT_EQ(ann.read_line(), "hello to you");
  EXPECT_EQ(bob.sync(), Lines{});
  auto latecomer = chatter(other);
  latecomer.run("SUBSCRIBE;last=5 room");
  EXPECT_EQ(latecomer.read_line(), "hello");
  EXPECT_EQ(latecomer.read_line(), "hello to you");
}

TEST(KeptInACluster, QueuesInMemoryGetEachMessageOnceWithItsOptions) {
  const Valkey valkey;
  const std::vector<std::string> flags{"--store", Postgres::shared().create_database(), "--cluster",
                                       valkey.url()};
  const Broker one(flags);
  const Broker other(flags);
  Worker here(one, "KEEP t\nQUEUE;memory here t\nQUEUE durable t");
  Worker there(other, "QUEUE;memory there t");
  here.must("PUBLISH t plain\nPUBLISH;delay=1h t late\nPUBLISH;priority=9 t urgent");
  there.must("PUBLISH t back");
  const std::string counts = "waiting=3 delayed=1 held=0";
  here.await_counts("here", counts);
  there.await_counts("there", counts);
  EXPECT_EQ(there.counts("durable"), counts);
  there.must("CONSUME there");
  EXPECT_THAT(there.finish(3), testing::ElementsAre("urgent/1", testing::_, testing::_));
}

TEST_F(KeptAcrossBrokers, ABrokerThatWasAwayCatchesUpOrTellsOfTheGap) {
  postgres::Connection database({.url = url, .autocommit = true});
  Worker publisher(one, "KEEP;count=1 t");
  auto listener = subscriber(other, "t");
  // A broker that is stopped in the midst of a transaction might hold up the other.
  const auto while_away = [&](const auto& work) {
    database.execute("SELECT pg_advisory_lock(1215261810, 1)");
    other.process().signal(SIGSTOP);
    database.execute("SELECT pg_advisory_unlock(1215261810, 1)");
    EXPECT_NO_THROW(work());
    other.process().signal(SIGCONT);
  };
  while_away([&] { publisher.must("PUBLISH t a\nPUBLISH t b"); });
  EXPECT_EQ(listener.read_line(), nth_message(1, "t a"));
  EXPECT_EQ(listener.read_line(), nth_message(2, "t b"));

  while_away([&] {
    publisher.must("PUBLISH t c\nPUBLISH t d");
    // As if the grace had passed.
    database.execute(
        "SELECT lock_exclusive(); UPDATE history SET time = time - 60000; "
        "UPDATE history_topics SET due = 0");
    EXPECT_TRUE(
        wait_until([&] { return database.query("SELECT count(*) FROM history").number() == 1; }));
  });
  EXPECT_THAT(listener.read_line(), testing::StartsWith("NOTICE gap t "));
  EXPECT_EQ(listener.read_line(), nth_message(4, "t d"));
}

TEST_F(KeptAcrossBrokers, TheStreamGoesOnAfterTheDatabaseHasCrashed) {
  Worker publisher(one, "KEEP t");
  auto listener = subscriber(other, "t");
  publisher.must("PUBLISH t before");
  Postgres::shared().stop(SIGQUIT);
  EXPECT_EQ(publisher.run("PUBLISH t refused"), Lines{"-ERR storage"});
  Postgres::shared().start();
  ASSERT_TRUE(wait_until([&] { return publisher.run("PUBLISH t after") == Lines{"+OK"}; }));
  EXPECT_EQ(listener.read_line(), nth_message(1, "t before"));
  EXPECT_THAT(listener.read_line(), testing::MatchesRegex("MESSAGE;seq=[0-9]{16} t after"));
}

}  // namespace
}  // namespace holler::test
