// How jobs are shared among consumers, come back, and end as dead letters.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <string>

#include "tests/e2e/traffic.h"
#include "tests/e2e/worker.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

TEST(Jobs, ConsumersTakeTurnsUpToTheirPrefetch) {
  const Broker broker;
  Worker admin(broker, "QUEUE q t");
  Worker ann(broker, "CONSUME;prefetch=3 q");
  Worker bob(broker, "CONSUME;prefetch=2 q");
  Worker cat(broker, "CONSUME q");
  for (int i = 1; i <= 8; ++i) admin.must("PUBLISH t " + std::to_string(i));
  EXPECT_EQ(ann.offered(), (Lines{"1/1", "4/1", "6/1"}));
  EXPECT_EQ(bob.offered(), (Lines{"2/1", "5/1"}));
  EXPECT_EQ(cat.offered(), Lines{"3/1"});
  EXPECT_EQ(admin.counts("q"), "waiting=2 delayed=0 held=6");
  EXPECT_EQ(counter(admin.client(), "jobs_held"), 6);
  EXPECT_EQ(cat.finish(3), (Lines{"3/1", "7/1", "8/1"}));
}

TEST(Jobs, TheBrokersCapsCanBeSet) {
  const Broker broker({"--max-queues", "1", "--max-queue-patterns", "2", "--max-kept-patterns", "1",
                       "--max-consumers", "1", "--max-held-jobs", "2"});
  Worker admin(broker, "QUEUE q t\nKEEP k\nPUBLISH t 1\nPUBLISH t 2\nPUBLISH t 3");
  EXPECT_EQ(code(admin.client().ask("QUEUE other t")), "-ERR limit");
  admin.must("QUEUE q u");
  Worker worker(broker, "CONSUME;prefetch=10 q");
  EXPECT_EQ(worker.offered(), (Lines{"1/1", "2/1"}));
  for (const char* command : {"QUEUE q v", "KEEP other", "CONSUME q"}) {
    EXPECT_EQ(code(admin.client().ask(command)), "-ERR limit") << command;
  }
  EXPECT_EQ(worker.finish(3), (Lines{"1/1", "2/1", "3/1"}));
}

TEST(Jobs, AnIdIsGoodOnceAndOnlyOnItsConnection) {
  const Broker broker;
  Worker worker(broker, "QUEUE;backoff=0s q t\nPUBLISH t x\nCONSUME q");
  Worker stranger(broker);
  const Job first = worker.take();
  const auto expect_no_job = [](Worker& who, const Job& job) {
    EXPECT_EQ(who.run("ACK " + job.id + "\nNACK " + job.id + "\nTOUCH " + job.id),
              Lines(3, "-ERR no-job"));
  };
  expect_no_job(stranger, first);
  EXPECT_EQ(worker.run("MODE quiet\nTOUCH " + first.id + "\nNACK " + first.id), Lines{});
  const Job second = worker.take();
  expect_no_job(worker, first);
  EXPECT_EQ(worker.run("ACK " + second.id), Lines{});
  expect_no_job(worker, second);
  EXPECT_EQ(worker.counts("q"), kEmpty);
}

TEST(Jobs, AfterCancelNoneComesAndThoseHeldCanBeSettled) {
  const Broker broker;
  Worker worker(broker, "QUEUE q t\nPUBLISH t 1\nPUBLISH t 2\nCONSUME q\nCANCEL q");
  EXPECT_EQ(worker.finish(1), Lines{"1/1"});
  EXPECT_EQ(worker.offered(), Lines{});
  worker.must("CONSUME q");
  EXPECT_EQ(worker.finish(1), Lines{"2/1"});
}

TEST(Jobs, ComeBackAtOnceWhenTheirConsumerLeavesAndAGoodbyeCostsNoAttempt) {
  Broker broker({"--shutdown-timeout", "200ms"});
  const auto take = [&](const std::string& expected) {
    Worker worker(broker, "CONSUME q");
    EXPECT_EQ(worker.take().brief(), expected);
    return worker;
  };
  Worker(broker).must("QUEUE;backoff=1h q t\nPUBLISH t x");
  take("x/1").client().run("QUIT");
  take("x/1").client().close();
  take("x/2").client().reset();
  {
    auto worker = take("x/3");
    broker.process().signal(SIGTERM);
    EXPECT_EQ(codes(worker.client().read_to_end()), Lines{"-ERR shutting-down"});
  }
  EXPECT_EQ(broker.process().wait(), 0);
  broker.restart();
  auto person = chatter(broker);
  person.run("CONSUME q");
  EXPECT_EQ(Job(person.read_line()).brief(), "x/3");
  person.send("\xff\xf4");  // Ctrl-C
  take("x/3");
}

TEST(Jobs, NoneGoesToAConnectionThatHasHalfClosed) {
  const Broker broker;
  Worker admin(broker, "QUEUE q t\nPUBLISH t x");
  auto responder = subscriber(broker, "wait");
  auto leaver = script(broker);
  // The request keeps the connection open, and CONSUME from running until the close has come.
  leaver.send("REQUEST;timeout=1m wait\nCONSUME q\nQUEUE q t\n");
  leaver.half_close();
  const Job request(responder.read_line());
  let_broker_read(broker);
  responder.send("PUBLISH " + request.attributes.at("reply") + " go\n");
  EXPECT_EQ(codes(leaver.read_to_end()), (Lines{"REPLY go", "+OK", "+OK"}));
  admin.must("CONSUME q");
  EXPECT_EQ(admin.finish(1), Lines{"x/1"});
}

TEST(Jobs, TheBackOffDoublesAndADelayReplacesIt) {
  const Broker broker;
  Worker worker(broker, "QUEUE;backoff=50ms q t\nQUEUE;backoff=1h slow s\nPUBLISH t x\nCONSUME q");
  Job job = worker.take();
  for (const int wait : {50, 100, 200}) {
    const Stopwatch watch;
    worker.must("NACK " + job.id);
    job = worker.take();
    EXPECT_GE(watch.milliseconds(), wait);
  }
  EXPECT_EQ(job.brief(), "x/4");

  worker.must("PUBLISH s y\nCONSUME slow");
  job = worker.take();
  const Stopwatch watch;
  worker.must("NACK;delay=100ms " + job.id);
  EXPECT_EQ(worker.take().brief(), "y/2");
  EXPECT_GE(watch.milliseconds(), 100);
}

TEST(Jobs, OneThatIsNackedBacksOffWhileTheOthersFlow) {
  const Broker broker;
  Worker worker(broker, "QUEUE;backoff=1h q t\nPUBLISH t bad\nPUBLISH t 1\nPUBLISH t 2\nCONSUME q");
  worker.must("NACK " + worker.take().id + "\nPUBLISH t 3");
  EXPECT_EQ(worker.finish(3), (Lines{"1/1", "2/1", "3/1"}));
  EXPECT_EQ(worker.counts("q"), "waiting=0 delayed=1 held=0");
}

TEST(Jobs, AMissedDeadlineBringsOneBackAfterTheBackOff) {
  const Broker broker;
  Worker worker(broker, "QUEUE;deadline=100ms;backoff=150ms;attempts=2 q t\nPUBLISH t x");
  const Stopwatch watch;
  worker.must("CONSUME q");
  const Job first = worker.take();
  EXPECT_EQ(worker.take().brief(), "x/2");
  EXPECT_GE(watch.milliseconds(), 250);
  worker.expect({{"ACK " + first.id, "-ERR no-job"}});
  worker.await_counts("q.dead", "waiting=1 delayed=0 held=0");
}

TEST(Jobs, TouchRestartsTheDeadline) {
  const Broker broker;
  Worker worker(
      broker,
      "QUEUE;deadline=1s;attempts=1 q t\nPUBLISH t touched\nPUBLISH t idle\nCONSUME;prefetch=2 q");
  const Job touched = worker.take();
  ASSERT_TRUE(wait_until([&] {
    worker.must("TOUCH " + touched.id);
    return worker.counts("q.dead") != kEmpty;
  }));
  worker.expect({{"ACK " + worker.take().id, "-ERR no-job"}, {"ACK " + touched.id, "+OK"}});
}

TEST(Jobs, DeadlinesStandStillWhileTheirConnectionIsNotRead) {
  const Broker broker({"--max-backlog", "1MiB"});
  Worker other(broker, "QUEUE;deadline=1s;attempts=1 q t\nPUBLISH t paused\nPUBLISH t idle");
  auto stalled = subscriber(broker, "flood");
  Worker worker(broker, "MODE quiet\nCONSUME q");
  const Job job = worker.take();
  std::atomic<bool> flooding = true;
  auto flood = std::async(std::launch::async, [&] {
    const std::string lines = "TOUCH " + job.id + "\nPUBLISH " + bulk_message("flood", 0) + "\n";
    while (flooding) worker.client().send(lines);
  });
  EXPECT_TRUE(wait_until([&] { return counter(other.client(), "paused_publishers") == 1; }));
  flooding = false;

  // This job's deadline starts later, and passes.
  other.must("CONSUME q");
  const Job idle = other.take();
  other.await_counts("q.dead", "waiting=1 delayed=0 held=0");
  other.expect({{"ACK " + idle.id, "-ERR no-job"}});
  stalled.reset();
  flood.get();
  EXPECT_EQ(worker.run("ACK " + job.id), Lines{});
}

TEST(Jobs, AConsumerThatDoesNotReadIsNotSentItsWholePrefetch) {
  const Broker broker({"--max-backlog", "1MiB"});
  constexpr std::size_t kCount = 16 * kMiB / kBulkMessageSize;
  Worker admin(broker, "QUEUE q t");
  auto slow = subscriber(broker, "nothing");
  slow.run("CONSUME;prefetch=60000 q");
  for (std::size_t i = 0; i < kCount; ++i) {
    admin.client().send("PUBLISH " + bulk_message("t", i) + "\n");
  }
  EXPECT_EQ(admin.run(""), Lines(kCount, "+OK"));
  EXPECT_LT(counter(admin.client(), "jobs_held"), kCount / 2);
  for (std::size_t i = 0; i < kCount; ++i) {
    ASSERT_TRUE("t " + Job(slow.read_line()).payload == bulk_message("t", i)) << i;
  }
}

TEST(DeadLetters, SayWhyAndHaveNoAttemptLimit) {
  const Broker broker;
  Worker worker(broker, "QUEUE;attempts=2;backoff=0s q t\nPUBLISH;h.a=b t failed\nCONSUME q");
  worker.must("NACK " + worker.take().id);
  worker.must("NACK " + worker.take().id + "\nPUBLISH t refused");
  worker.must("NACK;dead " + worker.take().id);
  EXPECT_EQ(worker.counts("q"), kEmpty);
  EXPECT_EQ(worker.run("PEEK q.dead"),
            (Lines{"+INFO JOB;attempt=0;queue=q.dead;h.dead-reason=attempts;h.a=b t failed",
                   "+INFO JOB;attempt=0;queue=q.dead;h.dead-reason=rejected t refused", "+OK"}));
  worker.must("CONSUME q.dead");
  for (int i = 0; i < 20; ++i) worker.must("NACK " + worker.take().id);
  EXPECT_EQ(worker.finish(2), (Lines{"failed/21", "refused/1"}));
}

TEST(DeadLetters, AJobThatOutlivesItsTtlBecomesOneUnlessItIsHeld) {
  const Broker broker;
  Worker worker(broker, "QUEUE;ttl=500ms q t\nCONSUME q\nPUBLISH t held");
  const Job held = worker.take();
  const Stopwatch watch;
  worker.must("PUBLISH t waiting\nPUBLISH;delay=1h t delayed\nCONSUME;prefetch=2 q.dead");
  for (const std::string payload : {"waiting", "delayed"}) {
    const Job dead = worker.take();
    EXPECT_EQ(dead.payload, payload);
    EXPECT_EQ(dead.attributes.at("h.dead-reason"), "ttl");
    EXPECT_GE(watch.milliseconds(), 500);
  }
  worker.must("ACK " + held.id);
  EXPECT_EQ(worker.counts("q"), kEmpty);
}

TEST(DeadLetters, RedriveGivesFreshAttemptsAndStopsAtMax) {
  const Broker broker;
  Worker worker(broker, "QUEUE;attempts=1;max=2 q t\nCONSUME q");
  for (const std::string payload : {"a", "b", "c"}) {
    worker.must("PUBLISH t " + payload);
    worker.must("NACK " + worker.take().id);
  }
  worker.expect({{"CANCEL q", "+OK"}, {"REDRIVE q", "-ERR queue-full"}, {"CONSUME q", "+OK"}});
  EXPECT_EQ(worker.finish(2), (Lines{"a/1", "b/1"}));
  worker.must("REDRIVE q");
  const Job job = worker.take();
  EXPECT_EQ(job.brief(), "c/1");
  EXPECT_FALSE(job.attributes.contains("h.dead-reason"));
  EXPECT_EQ(worker.counts("q.dead"), kEmpty);
}

TEST(DeadLetters, AJobThatKillsItsWorkersEndsThereAloneThroughACrash) {
  Broker broker;
  Worker(broker).must("QUEUE;attempts=3 q t\nPUBLISH t poison\nPUBLISH t a\nPUBLISH t b");
  const auto start_worker = [&](const Lines& expected) {
    Worker worker(broker, "CONSUME;prefetch=10 q");
    const Job job = worker.take();
    Lines got = worker.offered();
    got.insert(got.begin(), job.brief());
    EXPECT_EQ(got, expected);
    return worker;
  };
  start_worker({"poison/1", "a/1", "b/1"});
  Worker(broker).await_counts("q", "waiting=3 delayed=0 held=0");
  {
    const auto survivor = start_worker({"poison/2", "a/2", "b/2"});
    broker.stop(SIGKILL);
  }
  broker.restart();
  start_worker({"poison/3"});

  Worker worker(broker, "CONSUME;prefetch=10 q");
  EXPECT_EQ(worker.finish(2), (Lines{"a/3", "b/3"}));
  EXPECT_EQ(worker.run("PEEK q.dead"),
            (Lines{"+INFO JOB;attempt=0;queue=q.dead;h.dead-reason=attempts t poison", "+OK"}));
}

TEST(DeadLetters, ALastAttemptWaitsForAConsumerThatHoldsNothing) {
  const Broker broker;
  Worker worker(broker,
                "QUEUE;attempts=2;backoff=0s q t\nQUEUE other o\nPUBLISH o busy\nPUBLISH t shaky\n"
                "CONSUME;prefetch=5 other\nCONSUME;prefetch=5 q");
  const Job busy = worker.take();
  worker.must("NACK " + worker.take().id);
  EXPECT_EQ(worker.offered(), Lines{});
  worker.must("ACK " + busy.id);
  const Job last = worker.take();
  EXPECT_EQ(last.brief(), "shaky/2");
  worker.must("PUBLISH t next\nPUBLISH o more");
  EXPECT_EQ(worker.offered(), Lines{});
  worker.must("ACK " + last.id);
  EXPECT_THAT(worker.finish(2), testing::UnorderedElementsAre("next/1", "more/1"));
}

}  // namespace
}  // namespace holler::test
