#include "tests/engine/engine_fixture.h"

namespace holler::engine {

namespace {

using namespace std::chrono_literals;
using Action = Settle::Action;

class WorkQueueTest : public EngineFixture {
 protected:
  static ToTopic job(std::string payload, std::string topic = "t") {
    return {{std::move(topic), std::move(payload)}};
  }
  SettleOne last_job(Action action) const { return {deliveries.back().second.delivery, action}; }
};

TEST_F(WorkQueueTest, TheBackoffDoublesUpToFiveMinutes) {
  run(1, WorkQueue{"q", "t"});
  run(1, job("x"));
  run(2, Consume{"q"});
  for (const Duration wait : {1s, 2s, 4s, 8s, 16s, 32s, 64s, 128s, 256s, 300s, 300s}) {
    ASSERT_EQ(run(2, last_job(Action::kRetry)), "ok");
    deliveries.clear();
    pass(wait - 1ms);
    ASSERT_TRUE(deliveries.empty());
    pass(1ms);
    ASSERT_EQ(deliveries.size(), 1);
  }
}

TEST_F(WorkQueueTest, ACrashDuringTheLastAttemptMakesADeadLetter) {
  run(1, WorkQueue{.name = "q", .pattern = "t", .attempts = 2});
  run(1, job("poison"));
  for (int attempt = 0; attempt < 3; ++attempt) {
    crash_and_restart();
    run(2, Consume{"q"});
  }
  EXPECT_EQ(deliveries.size(), 2);
  EXPECT_EQ(counts("q.dead"), (Counts{.waiting = 1}));
}

TEST_F(WorkQueueTest, ALastAttemptWaitsUntilItsWorkerIsFreeOfOtherQueues) {
  run(1, WorkQueue{.name = "q", .pattern = "t", .attempts = 2, .backoff = 1s});
  run(1, WorkQueue{"other", "o"});
  run(2, Consume{"q"});
  run(2, Consume{"other"});
  run(1, job("poison"));
  run(2, last_job(Action::kRetry));
  run(1, job("first", "o"));
  run(1, job("second", "o"));
  pass(1s);
  for (const auto* next : {"first", "poison", "second"}) {
    ASSERT_EQ(deliveries.back().second.message.payload, next);
    run(2, last_job(Action::kAck));
  }
}

class PoolTest : public WorkQueueTest {
 protected:
  // The job "failing" fails the first of its two attempts.
  PoolTest() {
    run(1, WorkQueue{.name = "q", .pattern = "t", .attempts = 2, .backoff = 1s});
    run(1, job("failing"));
    consume();
    run(worker, last_job(Action::kRetry));
  }
  void consume() {
    run(++worker, Consume{.name = "q", .prefetch = 8, .kind = Consume::Kind::kPool});
  }
  void crash() { run(worker, Leave{.last_sent = sent(UINT64_MAX)}); }
  // As "payload attempt".
  std::vector<std::string> take_deliveries() {
    std::vector<std::string> all;
    for (const auto& [client, each] : std::exchange(deliveries, {})) {
      all.push_back(each.message.payload + ' ' + std::to_string(each.attempt));
    }
    return all;
  }

  ClientId worker = 1;
};

using Strings = std::vector<std::string>;

TEST_F(PoolTest, ALastAttemptAfterAnOrdinaryFailureRunsBesideOthers) {
  run(1, job("long"));
  pass(1s);
  const SettleOne second_failure = last_job(Action::kRetry);
  run(1, job("next"));
  EXPECT_EQ(take_deliveries(), (Strings{"failing 1", "long 1", "failing 2", "next 1"}));
  run(worker, second_failure);
  EXPECT_EQ(counts("q.dead").waiting, 1);
}

TEST_F(PoolTest, IfThePoolCrashesThenItGetsOneExtraAttemptAlone) {
  pass(1s);
  run(1, job("poison"));
  crash();
  deliveries.clear();
  consume();
  EXPECT_EQ(take_deliveries(), (Strings{"failing 3"}));
  crash();
  consume();
  run(1, job("next"));
  EXPECT_EQ(take_deliveries(), (Strings{"poison 2"}));
  crash();
  EXPECT_EQ(counts("q.dead").waiting, 2);
}

TEST_F(WorkQueueTest, ADetachedJobOutlastsItsClientAndAFailedCommit) {
  run(1, WorkQueue{.name = "q", .pattern = "t", .backoff = 0s, .deadline = 10s});
  run(2, Consume{.name = "q", .prefetch = 3, .kind = Consume::Kind::kClaim});
  for (const char* payload : {"settled", "late"}) {
    run(1, job(payload));
    run(2, last_job(Action::kDetach));
  }
  run(1, job("never sent"));
  run(2, Leave{.orderly = true, .last_sent = sent(UINT64_MAX)});
  EXPECT_EQ(counts("q"), (Counts{.waiting = 1, .held = 2}));

  const SettleClaim ack{{.client = 2, .delivery = deliveries.front().second.delivery}};
  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(run(3, ack), "storage");
  EXPECT_EQ(run(3, ack), "ok");
  EXPECT_EQ(run(3, ack), "no-job");
  pass(10s);
  EXPECT_EQ(counts("q"), (Counts{.waiting = 2}));
}

TEST_F(WorkQueueTest, ADeadlineStandsStillWhileTheWorkerIsNotRead) {
  run(1, WorkQueue{.name = "q", .pattern = "t", .deadline = 10s});
  run(2, Consume{"q"});
  run(1, job("x"));
  pass(4s);
  run(2, Paused{true});
  pass(1h);
  run(2, Paused{false});
  pass(5s);
  EXPECT_EQ(counts("q").held, 1);
  pass(1s);
  EXPECT_EQ(counts("q").held, 0);
}

TEST_F(WorkQueueTest, AWorkerWhoseSocketIsFullGetsNoMore) {
  run(1, WorkQueue{"q", "t"});
  for (int i = 0; i < 4; ++i) run(1, job(std::string(600'000, 'x')));
  run(2, Consume{.name = "q", .prefetch = 100});
  EXPECT_EQ(deliveries.size(), 2);
  run(2, JobsWritten{2 * deliveries.back().second.memory_bytes()});
  EXPECT_EQ(deliveries.size(), 4);
}

TEST_F(WorkQueueTest, AnIdIsRememberedForTenMinutesAcrossARestart) {
  run(1, WorkQueue{"q", "t"});
  const ToTopic once{{"t", "x"}, {.id = "7"}};
  run(1, once);
  crash_and_restart();
  pass(9min);
  EXPECT_EQ(run(1, once), "ok");
  EXPECT_EQ(counts("q").waiting, 1);
  pass(2min);
  run(1, once);
  EXPECT_EQ(counts("q").waiting, 2);
}

TEST_F(WorkQueueTest, AFailedCommitUndoesItsWholeGroupAndTheEngineGoesOn) {
  run(1, WorkQueue{"q", "t"});
  run(1, WorkQueue{.name = "m", .pattern = "t", .memory = true});
  run(3, WorkQueue{.name = "mine", .pattern = "u", .temporary = true});
  run(1, job("before"));
  run(2, Consume{"q"});
  const SettleOne ack = last_job(Action::kAck);

  fault = StoreError::Kind::kUndone;
  const std::array command_ids = {submit(1, job("lost")), submit(2, ack),
                                  submit(1, WorkQueue{"new", "t"})};
  engine->submit({3, 0, Leave()});
  deliveries.clear();
  for (const auto command_id : command_ids) EXPECT_EQ(outcome(command_id), "storage");
  EXPECT_TRUE(deliveries.empty());
  EXPECT_FALSE(engine->status().healthy);
  EXPECT_EQ(run(1, Peek{"new"}), "no-queue");
  EXPECT_EQ(run(1, Peek{"mine"}), "no-queue");
  EXPECT_EQ(counts("m").waiting, 1);

  pass(1s);
  EXPECT_EQ(run(1, job("after")), "ok");
  EXPECT_TRUE(deliveries.empty()) << "the worker still holds the first";
  EXPECT_EQ(run(2, ack), "ok");
  ASSERT_EQ(deliveries.size(), 1);
  EXPECT_EQ(deliveries.back().second.message.payload, "after");
  EXPECT_TRUE(engine->status().healthy);
}

TEST_F(WorkQueueTest, NothingIsConfirmedOnDiskAfterAnUnknownOutcome) {
  run(1, WorkQueue{"q", "t"});
  run(1, WorkQueue{.name = "m", .pattern = "u", .memory = true});
  fault = StoreError::Kind::kUnknown;
  EXPECT_EQ(run(1, job("x")), "storage");
  EXPECT_NE(answers.at(last_command_id).refusal->text.find("unknown"), std::string::npos);
  pass(1min);
  EXPECT_EQ(run(1, job("y")), "storage");
  EXPECT_EQ(run(1, job("z", "u")), "ok");
  EXPECT_FALSE(engine->status().healthy);
}

}  // namespace
}  // namespace holler::engine
