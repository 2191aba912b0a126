// Real brokers on one PostgreSQL database.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>
#include <mutex>

#include "broker/store/postgres/client/connection.h"
#include "tests/e2e/worker.h"
#include "tests/support/amqp_client.h"
#include "tests/support/frame_client.h"
#include "tests/support/postgres.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void await_health(const Broker& broker, bool healthy) {
  LineClient client = script(broker);
  ASSERT_TRUE(wait_until([&] { return (counter(client, "storage_healthy") == 1) == healthy; }));
}

class SharedQueues : public testing::Test {
 protected:
  std::vector<std::string> flags(const std::string& lease = "8s") const {
    return {"--store", url, "--store-lease", lease, "--amqp-port", "0"};
  }

  // Runs `work` for each of the two brokers at once, and returns the lines of both.
  Lines on_both(const std::function<Lines(Broker&)>& work) {
    auto other = std::async(std::launch::async, [&] { return work(b); });
    Lines lines = work(a);
    for (std::string& line : other.get()) lines.push_back(std::move(line));
    return lines;
  }

  std::string url = Postgres::shared().create_database();
  Broker a{flags()};
  Broker b{flags()};
  Worker at_a{a};
  Worker at_b{b};
};

TEST_F(SharedQueues, WhatOneBrokerHasAnsweredHoldsOnTheOther) {
  for (int round = 0; round < 10; ++round) {
    const std::string topic = "t" + std::to_string(round);
    at_a.must("QUEUE q " + topic);
    at_b.must("PUBLISH " + topic + " stored");
    at_b.must("UNBIND q " + topic);
    at_a.must("PUBLISH " + topic + " unstored");
  }
  EXPECT_EQ(at_a.counts("q"), "waiting=10 delayed=0 held=0");
  at_b.expect({{"QUEUE;max=5 q t", "-ERR conflict"}});

  at_b.must("CONSUME q\nQUEUE;memory own t");
  const Job held = at_b.take();
  EXPECT_EQ(at_a.counts("own"), "");
  at_a.must("DROP q\nQUEUE q t\nQUEUE own t\nPUBLISH t new");
  EXPECT_THAT(at_b.run("ACK " + held.id), ElementsAre(HasSubstr("NOTICE"), "-ERR no-job"));
  EXPECT_EQ(at_b.counts("q"), "waiting=1 delayed=0 held=0");
  EXPECT_EQ(at_b.counts("own"), "waiting=1 delayed=0 held=0");
}

TEST_F(SharedQueues, RacingBrokersAgreeOnDeclarationsIdsAndLimits) {
  const Lines answers = on_both([](Broker& broker) {
    std::string commands = "QUEUE once o\nQUEUE;max=50 few f";
    for (int i = 0; i < 100; ++i) {
      commands += "\nPUBLISH;id=" + std::to_string(i) + " o x\nPUBLISH f x";
      if (i % 4 == 0) commands += "\nQUEUE more m" + std::to_string(i);
    }
    return Worker(broker).run(commands);
  });
  EXPECT_EQ(std::ranges::count(answers, "-ERR queue-full"), 150);
  EXPECT_EQ(std::ranges::count(answers, "+OK"), std::ssize(answers) - 150);
  EXPECT_EQ(at_a.counts("once"), "waiting=100 delayed=0 held=0");
  EXPECT_EQ(at_b.counts("few"), "waiting=50 delayed=0 held=0");
}

TEST_F(SharedQueues, CompetingConsumersGetEachJobOnceAndEachKeyInOrder) {
  constexpr std::size_t kEach = 150;
  at_a.must("QUEUE q t");
  std::mutex mutex;
  std::map<std::string, std::vector<std::size_t>> seen;
  std::size_t taken = 0;
  const auto limit = std::chrono::steady_clock::now() + 2 * kWaitTimeout;
  on_both([&](Broker& broker) {
    Worker worker(broker, "CONSUME;prefetch=4 q");
    Worker publisher(broker);
    for (std::size_t sent = 0;; ++sent) {
      if (sent < kEach) {
        const std::string key = std::to_string(broker.port()) + "-" + std::to_string(sent % 3);
        publisher.must("PUBLISH" + (sent % 3 == 0 ? "" : ";key=" + key) + " t " + key + " " +
                       std::to_string(sent));
      }
      for (std::size_t left = worker.offered().size(); left > 0; --left) {
        const Job job = worker.take();
        const std::size_t blank = job.payload.find(' ');
        {
          const std::scoped_lock lock(mutex);
          seen[job.payload.substr(0, blank)].push_back(std::stoul(job.payload.substr(blank)));
          ++taken;
        }
        worker.must("ACK " + job.id);
      }
      const std::scoped_lock lock(mutex);
      if (taken >= 2 * kEach || std::chrono::steady_clock::now() > limit) return Lines();
    }
  });
  ASSERT_EQ(seen.size(), 6);
  for (auto& [key, numbers] : seen) {
    if (key.ends_with("-0")) std::ranges::sort(numbers);
    ASSERT_EQ(numbers.size(), kEach / 3);
    for (std::size_t i = 1; i < numbers.size(); ++i) EXPECT_EQ(numbers[i], numbers[i - 1] + 3);
  }
  EXPECT_EQ(at_b.counts("q"), kEmpty);
}

TEST_F(SharedQueues, APublishersBrokerLeavesJobsForConsumersElsewhereButNotForEver) {
  at_a.must("QUEUE q t\nCONSUME;prefetch=1000 q");
  at_b.must("CONSUME;prefetch=3 q");
  Worker publisher(a);
  std::size_t published = 0;
  ASSERT_TRUE(wait_until([&] {
    publisher.must("PUBLISH t " + std::to_string(++published));
    return at_b.offered().size() == 3;
  }));
  EXPECT_LT(published, 1000U);
  publisher.must("PUBLISH t more\nPUBLISH t more\nPUBLISH t more");
  EXPECT_TRUE(wait_until([&] { return at_a.offered().size() == published; }));
}

TEST_F(SharedQueues, DelaysPrioritiesAndDeadLettersCross) {
  at_a.must(
      "QUEUE;attempts=1 q t\nQUEUE;ttl=50ms brief b\nPUBLISH;delay=300ms t late\n"
      "PUBLISH t low\nPUBLISH;priority=5 t high\nPUBLISH b stale");
  Worker undertaker(a, "CONSUME q.dead");
  at_b.must("CONSUME q");
  EXPECT_EQ(at_b.finish(1), Lines{"high/1"});
  at_b.must("NACK " + at_b.take().id);
  at_b.must("NACK " + at_b.take().id);
  EXPECT_THAT(undertaker.finish(2), testing::UnorderedElementsAre("low/1", "late/1"));
  at_b.await_counts("brief.dead", "waiting=1 delayed=0 held=0");
  at_b.must("CONSUME brief.dead");
  EXPECT_EQ(at_b.take().attributes.at("h.dead-reason"), "ttl");
}

TEST_F(SharedQueues, TheJobsOfABrokerThatDiesOrStandsStillGoToOthers) {
  Broker dying(flags("2s"));
  Broker stalled(flags("2s"));
  at_a.must("QUEUE q t\nPUBLISH t one\nPUBLISH t two");
  Worker at_dying(dying, "CONSUME q");
  Worker at_stalled(stalled, "CONSUME q");
  at_dying.take();
  const Job late = at_stalled.take();
  dying.stop(SIGKILL);
  stalled.process().signal(SIGSTOP);

  // It waits for the stalled broker, and holds up nobody else.
  Worker declarer(a);
  declarer.client().send("QUEUE later l\n");
  at_a.must("PUBLISH t three\nCONSUME;prefetch=3 q");
  EXPECT_THAT(at_a.finish(3), testing::UnorderedElementsAre("one/2", "two/2", "three/1"));
  EXPECT_EQ(code(declarer.client().read_line()), "+OK");
  at_a.must("CANCEL q");

  stalled.process().signal(SIGCONT);
  EXPECT_THAT(at_stalled.run("ACK " + late.id),
              ElementsAre(testing::AnyOf("-ERR no-job", "-ERR storage")));
  at_a.must("PUBLISH t four");
  EXPECT_EQ(at_stalled.finish(1), Lines{"four/1"});
  EXPECT_EQ(at_stalled.counts("later"), kEmpty);
}

TEST_F(SharedQueues, AnOrderlyStopCostsItsJobsNoAttempt) {
  at_a.must("QUEUE q t\nPUBLISH t job\nCONSUME q");
  at_a.take();
  at_b.must("CONSUME q");
  a.process().signal(SIGTERM);
  at_a.client().read_to_end();
  at_a.client().close();
  EXPECT_EQ(at_b.finish(1), Lines{"job/1"});
  EXPECT_EQ(a.process().wait(), 0);
}

TEST_F(SharedQueues, AllElseGoesOnWhileTheDatabaseIsAwayAndItRecovers) {
  at_a.must("QUEUE q t\nPUBLISH t before\nQUEUE;memory own m");
  at_b.must("CONSUME q");
  const Job held = at_b.take();
  Postgres::shared().stop(SIGQUIT);
  await_health(a, false);
  await_health(b, false);
  at_a.expect({{"PUBLISH t refused", "-ERR storage"},
               {"QUEUE other o", "-ERR storage"},
               {"PUBLISH live x", "+OK"},
               {"PUBLISH m job", "+OK"},
               {"CONSUME own", "+OK"}});
  EXPECT_EQ(at_a.finish(1), Lines{"job/1"});
  at_b.expect({{"ACK " + held.id, "-ERR no-job"}});

  // One that starts now cannot know which topics have queues, so it confirms none.
  const Broker late(flags());
  Worker at_late(late, "QUEUE;memory own m\nCONSUME own");
  at_late.expect({{"PUBLISH t refused", "-ERR storage"},
                  {"CONSUME q", "-ERR storage"},
                  {"PUBLISH m job", "-ERR storage"}});
  EXPECT_EQ(at_late.finish(1), Lines{"job/1"});

  Postgres::shared().start();
  await_health(a, true);
  await_health(late, true);
  EXPECT_EQ(at_b.finish(1), Lines{"before/2"});
  at_a.must("PUBLISH t after");
  at_late.must("PUBLISH live x\nPUBLISH t last");
  EXPECT_EQ(at_b.finish(2), (Lines{"after/1", "last/1"}));
}

TEST_F(SharedQueues, DurableExchangesSpanBrokers) {
  using namespace amqp;
  AmqpClient one(a);
  AmqpClient two(b);
  one.ask<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "x", .type = "direct", .durable = true});
  two.ask<QueueDeclareOk>(QueueDeclare{.queue = "q", .durable = true});
  one.ask<QueueBindOk>(QueueBind{.queue = "q", .exchange = "x", .routing_key = "k"});
  one.ask<BasicConsumeOk>(BasicConsume{.queue = "q", .no_ack = true});
  two.publish("x", "k", "direct");
  EXPECT_EQ(one.read_delivery().body, "direct");

  two.send(BasicConsume{.queue = "q", .exclusive = true});
  EXPECT_THAT(two.read_close(), HasSubstr("in exclusive use"));

  // Another of the same name has none of its bindings.
  one.ask<ExchangeDeleteOk>(ExchangeDelete{.exchange = "x"});
  one.ask<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "x", .type = "fanout", .durable = true});
  two.publish("x", "k", "unbound");
  two.ask<QueueBindOk>(QueueBind{.queue = "q", .exchange = "x"});
  two.publish("x", "any", "fanned out");
  EXPECT_EQ(one.read_delivery().body, "fanned out");
  two.ask<QueueDeleteOk>(QueueDelete{.queue = "q"});
  one.read<BasicCancel>();
}

TEST_F(SharedQueues, ABackupAndANewerSchemaAreRefused) {
  FrameClient client(a);
  client.send("read_backup { start: true }");
  EXPECT_THAT(client.read().DebugString(), HasSubstr("pg_dump"));

  postgres::Connection({.url = url, .autocommit = true})
      .execute("UPDATE schema_version SET version = version + 1");
  Process older(hollerd({"--port", "0", "--store", url + "&password=hush"}));
  EXPECT_EQ(older.wait(), 1);
  EXPECT_THAT(older.errors(), AllOf(HasSubstr("newer broker"), Not(HasSubstr("hush"))));
}

}  // namespace
}  // namespace holler::test
