// Worker pools, and the deadlines of jobs that wait or run.

#include <latch>
#include <stdexcept>
#include <thread>

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// A job of "q" that fails, or misses its deadline, is a dead letter at once.
class Pool : public ProxyTest {
 protected:
  static constexpr Duration kDeadline = 1s;

  Pool() { admin.declare_queue("q", "t", {.attempts = 1, .deadline = kDeadline}); }

  void fill(const Strings& payloads) {
    for (const std::string& payload : payloads) admin.publish("t", payload);
    admin.flush();
  }
  // As "payload state attempts error", the dead letters included.
  Strings jobs() {
    Strings lines;
    for (const char* state : {"", "dead"}) {
      for (const JobInfo& job : admin.list_jobs("q", {state}).jobs) {
        lines.push_back(std::string(job.message.payload()) + ' ' + job.state + ' ' +
                        std::to_string(job.attempts) +
                        (job.last_error.empty() ? "" : ' ' + job.last_error));
      }
    }
    return lines;
  }
  // Until the broker has had the oldest held job for that long.
  void await_age(Duration age) {
    ASSERT_TRUE(wait_until([&] { return admin.list_jobs("q").jobs.at(0).age > age; }));
  }
  JobHandler until_stopped() {
    return [this](Job& job, const std::stop_token& stop) {
      log.add(job.payload());
      EXPECT_TRUE(wait_until([&] { return stop.stop_requested(); }));
    };
  }

  TextLog log;
  Gate gate;
  Client admin = connect();
  Client client = through_proxy(recording_options());
};

TEST_F(Pool, ALastAttemptDoesNotWaitForTheOtherJobs) {
  admin.change_queue("q", {.attempts = 2, .backoff = 0s});
  fill({"long", "fails"});
  const auto handler = [&](Job& job) {
    if (job.payload() == "fails") throw std::runtime_error("no oven");
    gate.pass();
  };
  const WorkerPool pool = client.work("q", handler, {.concurrency = 2});
  EXPECT_TRUE(wait_until([&] { return jobs() == Strings{"long held 1", "fails dead 0 no oven"}; }));
  gate.open();
}

TEST_F(Pool, RunsThatManyAtOnceAndSettlesByHowTheHandlerEnds) {
  fill({"returns", "throws", "rejects"});
  std::latch all_running(3);
  const auto handler = [&](Job& job) {
    all_running.arrive_and_wait();
    log.add(job.payload());
    if (job.payload() == "throws") throw std::runtime_error("no oven");
    if (job.payload() == "rejects") job.dead("not on the menu");
  };
  const auto pool = client.work("q", handler, {.concurrency = 3});
  log.await(3);
  client.close();
  EXPECT_THAT(jobs(),
              UnorderedElementsAre("throws dead 0 no oven", "rejects dead 0 not on the menu"));
  EXPECT_THAT(errors.all(), ElementsAre("callback: no oven"));
  EXPECT_EQ(CODE_OF(pool.wait()), "none");
  EXPECT_EQ(CODE_OF(admin.work("q", handler, {.concurrency = 0})), "syntax");
}

TEST_F(Pool, RenewsJobsThatRunOrWaitPastTheirDeadline) {
  fill({"runs", "waits"});
  const auto handler = [&](Job& job) {
    gate.pass();
    log.add(std::string(job.payload()) + (job.is_held() ? " held" : " lost"));
  };
  const auto pool = client.work("q", handler, {.prefetch = 2});
  gate.await_arrival();
  await_age(5 * kDeadline / 2);
  gate.open();
  EXPECT_THAT(log.await(2), ElementsAre("runs held", "waits held"));
  client.close();
  EXPECT_THAT(jobs(), IsEmpty());
}

TEST_F(Pool, AConsumersJobsDoNotExpireWhileTheyWaitForItsCallback) {
  fill({"a", "b"});
  auto inbox = client.consume("q", {.prefetch = 2});
  Job first = inbox.next(kWaitTimeout).value();
  ASSERT_TRUE(wait_until([&] {
    first.touch();
    return admin.find_job("q", first.id()).age > 2 * kDeadline;
  }));
  first.ack();
  EXPECT_EQ(CODE_OF(inbox.next(kWaitTimeout).value().ack_confirmed().get()), "none");
  EXPECT_THAT(jobs(), IsEmpty());
}

TEST_F(Pool, AStuckConsumerLosesItsJobAndLeavesTheWaitingOneToOthers) {
  fill({"stuck", "waits"});
  auto inbox = client.consume("q", {.prefetch = 2});
  const Job stuck = inbox.next(kWaitTimeout).value();
  auto other = admin.consume("q");
  const Job taken_over = other.next(kWaitTimeout).value();
  EXPECT_EQ(taken_over.payload(), "waits");
  EXPECT_EQ(taken_over.attempt(), 1);
  EXPECT_FALSE(stuck.is_held());
  EXPECT_FALSE(inbox.next(0ms));
}

TEST_F(Pool, AJobPastItsTimeLimitIsStoppedAndFails) {
  fill({"slow"});
  auto pool = client.work("q", until_stopped(), {.time_limit = 10ms});
  log.await(1);
  client.close();
  EXPECT_THAT(jobs(), ElementsAre(HasSubstr("slow dead 0 it ran longer than its time limit")));
}

TEST_F(Pool, ClosingLetsTheRunningJobFinishAndStartsNoOther) {
  fill({"runs", "waits"});
  auto pool = client.work("q", [&](Job&) { gate.pass(); }, {.prefetch = 2});
  gate.await_arrival();
  std::jthread closer([&] { client.close(); });
  EXPECT_TRUE(wait_until([&] { return jobs() == Strings{"runs held 1", "waits ready 0"}; }));
  gate.open();
  closer.join();
  EXPECT_THAT(jobs(), ElementsAre("waits ready 0"));
}

TEST_F(Pool, AJobThatIsStoppedByACancelCostsNoAttempt) {
  fill({"a"});
  auto pool = client.work("q", until_stopped());
  log.await(1);
  pool = {};
  EXPECT_TRUE(wait_until([&] { return jobs() == Strings{"a ready 0"}; }));
}

TEST_F(Pool, AHandlerThatCannotBeStoppedHasDoneItsJobWhenItReturns) {
  fill({"a"});
  auto pool = client.work("q", [&](Job&) { gate.pass(); }, {.time_limit = 1ms});
  gate.await_arrival();
  await_age(kDeadline / 10);
  gate.open();
  client.close();
  EXPECT_THAT(jobs(), IsEmpty());
}

TEST_F(Pool, AHandlerWaitsForAPoolThatIsNotItsOwn) {
  admin.declare_queue("inner", "i");
  admin.publish("i", "inner");
  fill({"outer"});
  const auto pool = client.work("q", [&](Job&) {
    auto inner = client.work("inner", [&](Job&, const std::stop_token& stop) {
      gate.open();
      EXPECT_TRUE(wait_until([&] { return stop.stop_requested(); }));
      log.add("inner");
    });
    gate.pass();
    inner.cancel();
    log.add("outer");
  });
  EXPECT_THAT(log.await(2), ElementsAre("inner", "outer"));
}

TEST_F(Pool, ALostJobIsStoppedAndThePoolGoesOnUntilItsQueueIsDropped) {
  admin.change_queue("q", {.attempts = 5});
  fill({"a"});
  const auto pool = client.work("q", until_stopped());
  log.await(1);
  proxy.cut();
  EXPECT_THAT(log.await(2), ElementsAre("a", "a"));
  admin.drop_queue("q");
  EXPECT_EQ(CODE_OF(pool.wait()), "no-queue");
}

TEST_F(Pool, AHandlerMayDestroyItsPoolAndItsClient) {
  auto own = std::make_unique<Client>(connect());
  auto pool = std::make_unique<WorkerPool>();
  const auto handler = [&](Job& job) {
    gate.pass();
    job.ack();
    pool.reset();
    own.reset();
    log.add("done");
  };
  *pool = own->work("q", handler, {.concurrency = 2});
  fill({"a"});
  gate.open();
  log.await(1);
  EXPECT_THAT(jobs(), IsEmpty());
}

}  // namespace
}  // namespace holler::test
