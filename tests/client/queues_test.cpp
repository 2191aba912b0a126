// Queues, consumers and jobs.

#include <optional>
#include <thread>

#include "tests/client/fixture.h"

namespace holler::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::StartsWith;

// The queue "q" takes the topic "t", and retries at once.
class Queues : public ProxyTest {
 protected:
  Queues() { admin.declare_queue("q", "t", {.attempts = 5, .backoff = 0ms}); }

  void fill(const Strings& payloads) {
    for (const std::string& payload : payloads) admin.publish("t", payload);
    admin.flush();
  }
  // "payload:attempts" for each job that nobody holds.
  Strings waiting(std::string_view queue = "q") {
    Strings jobs;
    for (const auto& [message, attempts] : admin.peek_queue(queue)) {
      jobs.push_back(std::string(message.payload()) + ':' + std::to_string(attempts));
    }
    return jobs;
  }
  QueueInfo info() { return admin.storage().queues.at(0); }
  static Job take(JobInbox& jobs) { return jobs.next(kWaitTimeout).value(); }
  static std::string label(const Job& job) {
    return std::string(job.payload()) + ':' + std::to_string(job.attempt());
  }

  Client admin = connect();
};

TEST_F(Queues, AreDeclaredListedAndRemoved) {
  admin.declare_queue("q", "u.*");
  EXPECT_EQ(CODE_OF(admin.declare_queue("q", "t", {.attempts = 6})), "conflict");
  EXPECT_EQ(CODE_OF(admin.declare_queue("\xff", "t")), "bad-topic");
  admin.declare_queue("r", "v", {.deadline = 1min, .max = 1, .ttl = 1h, .temporary = true});
  fill({"a", "b"});
  const QueueInfo q = info();
  EXPECT_THAT(q.patterns, ElementsAre("t", "u.*"));
  EXPECT_EQ(std::tie(q.name, q.waiting, q.settings.attempts), std::tuple("q", 2U, 5U));
  EXPECT_FALSE(q.settings.max);
  const QueueSettings r = admin.storage().queues.at(2).settings;
  EXPECT_EQ(std::tie(r.deadline, r.max, r.ttl, r.temporary), std::tuple(1min, 1U, 1h, true));
  admin.publish("v", "fits");
  EXPECT_EQ(CODE_OF(admin.publish_confirmed("v", "too many").get()), "queue-full");

  EXPECT_EQ(admin.purge_queue("q"), 2U);
  admin.unbind_queue("q", "t");
  admin.publish("t", "not taken");
  EXPECT_THAT(waiting(), ElementsAre());
  admin.drop_queue("q");
  EXPECT_EQ(CODE_OF(admin.consume("q")), "no-queue");
}

TEST_F(Queues, PublishOptionsApplyToTheirMessageAlone) {
  admin.publish("t", "late", {.delay = 1h});
  admin.publish("t", "key 1", {.key = "k"});
  admin.publish("t", "key 2", {.key = "k"});
  admin.publish("t", "plain");
  for (const auto* id : {"x", "x", "y"}) admin.publish("t", id, {.id = id});
  admin.publish("t", "urgent", {.headers = {{"h", "v"}}, .priority = 9});
  admin.flush();
  EXPECT_EQ(CODE_OF(admin.publish("t", "", {.priority = 10})), "syntax");
  EXPECT_EQ(CODE_OF(admin.publish("t", "", {.id = std::string(256, 'x')})), "syntax");

  auto jobs = admin.consume("q", {.prefetch = 10});
  std::vector<Job> held;
  Strings order;
  while (order.size() < 5) order.emplace_back(held.emplace_back(take(jobs)).payload());
  EXPECT_THAT(order, ElementsAre("urgent", "key 1", "plain", "x", "y"));
  EXPECT_EQ(held[0].header("h"), "v");
  held[1].ack();
  EXPECT_EQ(take(jobs).payload(), "key 2");
  EXPECT_EQ(info().delayed, 1U);
}

TEST_F(Queues, EachSettlementHasItsEffectAndOnlyTheFirstCounts) {
  fill({"a", "b", "c"});
  auto jobs = admin.consume("q");
  take(jobs).put_back();
  EXPECT_EQ(label(take(jobs)), "a:1");  // Dropped unsettled.
  Job job = take(jobs);
  EXPECT_EQ(label(job), "a:2");
  job.touch();
  EXPECT_TRUE(job.is_held());
  std::jthread([&] { job.dead(); }).join();
  EXPECT_FALSE(job.is_held());
  EXPECT_EQ(CODE_OF(job.ack_confirmed().get()), "no-job");
  take(jobs).nack(1h);
  take(jobs).ack_confirmed().get();
  jobs.cancel();
  admin.flush();
  EXPECT_EQ(info().delayed, 1U);
  EXPECT_EQ(info().waiting + info().held, 0U);
  EXPECT_EQ(admin.peek_queue("q.dead").at(0).message.header("dead-reason"), "rejected");
  EXPECT_EQ(admin.redrive_queue("q"), 1U);
  EXPECT_EQ(waiting().at(0), "a:0");
}

TEST_F(Queues, TouchPutsOffTheDeadlineAndALateAckIsRefused) {
  admin.declare_queue("slow", "s", {.attempts = 1, .deadline = 1s});
  admin.publish("s", "touched");
  auto jobs = admin.consume("slow", {.prefetch = 2});
  Job touched = take(jobs);
  admin.publish("s", "neglected");
  Job neglected = take(jobs);
  ASSERT_TRUE(wait_until([&] {
    touched.touch();
    return !waiting("slow.dead").empty();
  }));
  EXPECT_EQ(CODE_OF(touched.ack_confirmed().get()), "none");
  neglected.ack();
  EXPECT_EQ(CODE_OF(admin.flush()), "no-job");
}

TEST_F(Queues, AnExceptionIsReportedAndCostsAnAttempt) {
  fill({"a"});
  TextLog seen;
  auto client = connect(recording_options());
  const auto worker = client.consume("q", [&](Job job) {
    seen.add(label(job));
    if (job.attempt() == 1) throw std::runtime_error("oops");
    job.ack();
  });
  EXPECT_THAT(seen.await(2), ElementsAre("a:1", "a:2"));
  client.close();
  EXPECT_THAT(errors.all(), ElementsAre("callback: oops"));
  EXPECT_THAT(waiting(), ElementsAre());
}

TEST_F(Queues, PrefetchedJobsGoBackForFreeWhileTheRunningOneFinishes) {
  fill({"a", "b", "c"});
  Gate gate;
  auto client = connect();
  const auto work = [&](Job job) {
    gate.pass();
    job.ack();
  };
  auto worker = client.consume("q", work, {.prefetch = 3});
  gate.await_arrival();
  std::jthread canceller([&] { worker.cancel(); });
  EXPECT_TRUE(wait_until([&] { return waiting() == Strings{"b:0", "c:0"}; }));
  gate.open();
  canceller.join();
  client.flush();
  EXPECT_EQ(info().held, 0U);
  EXPECT_THAT(waiting(), ElementsAre("b:0", "c:0"));
}

TEST_F(Queues, ClosingCostsNoAttemptAndAJobMayOutliveItsClient) {
  fill({"a", "b"});
  std::optional<Job> job;
  JobInbox jobs;
  {
    auto client = connect();
    jobs = client.consume("q", {.prefetch = 2});
    job = take(jobs);
  }
  EXPECT_TRUE(wait_until([&] { return waiting() == Strings{"a:0", "b:0"}; }));
  EXPECT_FALSE(job->is_held());
  EXPECT_EQ(job->payload(), "a");
  EXPECT_EQ(CODE_OF(job->ack_confirmed().get()), "no-job");
  EXPECT_EQ(CODE_OF(jobs.next(kWaitTimeout)), "closed");
}

TEST_F(Queues, AfterAReconnectOldJobsAreStaleAndTheConsumerIsBack) {
  fill({"a", "b"});
  auto client = through_proxy(recording_options());
  auto jobs = client.consume("q", {.prefetch = 2});
  Job old = take(jobs);
  proxy.cut();
  EXPECT_THAT(events.await(2), ElementsAre("down disconnected", "up"));
  EXPECT_FALSE(old.is_held());
  old.ack();
  EXPECT_EQ(CODE_OF(client.flush()), "no-job");
  for (const auto* expected : {"a:2", "b:2"}) {
    Job job = take(jobs);
    EXPECT_EQ(label(job), expected);
    job.ack_confirmed().get();
  }

  admin.drop_queue("q");
  EXPECT_EQ(CODE_OF(jobs.next(kWaitTimeout)), "no-queue");
  EXPECT_THAT(errors.await(2),
              ElementsAre(StartsWith("no-job: 1 job"), "no-queue: the queue q was dropped"));
}

TEST_F(Queues, OnlyAPublishWithAnIdIsSentAgain) {
  auto client = through_proxy(recording_options());
  proxy.set_silent(true);
  const auto first = client.publish_confirmed("t", "first", {.id = "1"});
  const auto plain = client.publish_confirmed("t", "plain");
  const auto second = client.publish_confirmed("t", "second", {.id = "2"});
  client.publish("nobody", std::string(1000, 'x'), {.id = "3"});
  EXPECT_EQ(CODE_OF(client.flush(0ms)), "timeout");
  ASSERT_TRUE(wait_until([&] { return proxy.swallowed() > 1000; }));
  admin.publish_confirmed("t", "first", {.id = "1"}).get();  // As if only its answer was lost.
  take_down(client);
  const auto third = client.publish_confirmed("t", "third");
  proxy.set_silent(false);
  proxy.set_down(false);
  EXPECT_THAT((Strings{CODE_OF(first.get()), CODE_OF(plain.get()), CODE_OF(second.get()),
                       CODE_OF(third.get())}),
              ElementsAre("none", "unknown-outcome", "none", "none"));
  EXPECT_THAT(waiting(), ElementsAre("first:0", "second:0", "third:0"));
}

TEST_F(Queues, ClosingBeforeARepeatLeavesTheOutcomeUnknown) {
  auto client = through_proxy(recording_options());
  proxy.set_silent(true);
  const auto sent = client.publish_confirmed("t", std::string(1000, 'x'), {.id = "1"});
  ASSERT_TRUE(wait_until([&] { return proxy.swallowed() > 1000; }));
  take_down(client);
  EXPECT_EQ(CODE_OF(client.close(0ms)), "unknown-outcome");
  EXPECT_EQ(CODE_OF(sent.get()), "unknown-outcome");
}

TEST_F(Queues, ThroughBreaksEveryJobIsStoredOnceAndDone) {
  constexpr std::size_t kJobs = 2000;
  admin.declare_queue("many", "m", {.attempts = 100});
  admin.declare_queue("copies", "m");
  std::vector<std::atomic<bool>> done(kJobs);
  auto client = through_proxy(recording_options());
  const auto work = [&](Job job) {
    done.at(std::stoul(std::string(job.payload()))) = true;
    job.ack();
  };
  const auto worker = client.consume("many", work, {.prefetch = 100});
  std::vector<Future<void>> futures;
  for (std::size_t i = 0; i < kJobs; ++i) {
    futures.push_back(client.publish_confirmed("m", std::to_string(i), {.id = std::to_string(i)}));
    if (i % 200 != 199) continue;
    futures[i - 199].get();
    proxy.cut();
  }
  for (const auto& future : futures) future.get();
  EXPECT_TRUE(wait_until([&] {
    const QueueInfo many = admin.storage().queues.at(2);
    return many.waiting + many.delayed + many.held == 0;
  }));
  EXPECT_TRUE(std::ranges::all_of(done, [](const auto& flag) { return flag.load(); }));
  EXPECT_EQ(admin.purge_queue("copies"), kJobs);
}

TEST_F(Queues, ReplicasShareRequests) {
  auto other = connect();
  const auto one = admin.serve_queue("q", [](const Message&) { return "one"; });
  const auto two = other.serve_queue("q", [](const Message&) { return "two"; });
  Strings answers;
  while (answers.size() < 2) {
    answers.emplace_back(admin.request("t", "", {kWaitTimeout}).get().payload());
  }
  EXPECT_THAT(answers, testing::UnorderedElementsAre("one", "two"));
  EXPECT_TRUE(wait_until([&] { return info().held == 0; }));
  EXPECT_THAT(waiting(), ElementsAre());
}

TEST_F(Queues, AResponderMayAnswerWithAnError) {
  const auto refuse = [](const Message&) -> std::string {
    throw Error(Error::kResponder, "sold out");
  };
  auto service = connect();
  const auto direct = service.serve("direct", refuse);
  const auto replica = service.serve_queue("q", refuse);
  const auto later = service.subscribe(
      "later", [&](const Message& request) { service.reply_error(request, "sold out"); });
  for (const char* topic : {"direct", "t", "later"}) {
    EXPECT_STREQ(error_of([&] { return admin.request(topic, "", {1h}).get(); }).what(),
                 "responder: sold out");
  }
  service.close();
  EXPECT_THAT(waiting(), ElementsAre());
}

TEST_F(Queues, AreChangedAndTheirJobsHandledOneByOne) {
  admin.change_queue("q", {.attempts = 2, .ttl = 1h});
  admin.pause_queue("q");
  EXPECT_EQ(std::tuple(info().settings.attempts, info().paused), std::tuple(2U, true));
  EXPECT_EQ(CODE_OF(admin.change_queue("q", {.memory = true})), "conflict");
  admin.resume_queue("q");
  fill({"a"});
  auto jobs = admin.consume("q");
  Job job = take(jobs);
  jobs.cancel();
  job.fail("no oven", 1h);
  const JobInfo seen = admin.find_job("q", job.id());
  EXPECT_EQ(std::tie(seen.state, seen.last_error, seen.attempts),
            std::tuple("delayed", "no oven", 1U));
  admin.retry_job("q", job.id());
  EXPECT_EQ(admin.list_jobs("q").jobs.at(0).state, "ready");
  admin.delete_job("q", job.id());
  EXPECT_EQ(CODE_OF(admin.find_job("q", job.id())), "no-job");
  EXPECT_EQ(CODE_OF(admin.list_jobs("q", {.state = "\xff"})), "syntax");
}

TEST_F(Queues, ThoseInMemoryAreDeclaredAgainAfterARestartUnlessTheyWereDropped) {
  auto service = connect(recording_options());
  for (const char* name : {"kept", "dropped", "taken"})
    service.declare_queue(name, name, {.memory = true});
  service.declare_queue("kept", "also");
  service.change_queue("kept", {.attempts = 7, .max = 0});
  service.declare_queue("own", "own", {.temporary = true});
  service.drop_queue("dropped");
  const auto ended = service.consume("taken", [](Job) {});
  admin.drop_queue("taken");
  errors.await(1);
  const auto replica = service.serve_queue("kept", [](const Message&) { return "served"; });
  broker.restart();
  EXPECT_EQ(events.await(2).back(), "up");
  auto caller = connect();
  EXPECT_EQ(caller.request("also", "", {kWaitTimeout}).get().payload(), "served");
  Strings names;
  for (const QueueInfo& queue : caller.storage().queues) {
    if (!queue.name.ends_with(".dead")) names.push_back(queue.name);
  }
  EXPECT_THAT(names, ElementsAre("kept", "own", "q"));
  EXPECT_EQ(caller.storage().queues.at(0).settings.attempts, 7U);
}

TEST_F(Queues, ARequestWhoseAnswerIsRefusedIsNotAcknowledged) {
  admin.declare_queue("answers", "a", {.max = 1});
  admin.publish("a", "fills it");
  admin.publish_confirmed("t", "asks", {.reply_topic = "a"}).get();
  auto client = connect(recording_options());
  const auto replica = client.serve_queue("q", [](const Message&) { return "refused"; });
  EXPECT_THAT(errors.await(5), Each(StartsWith("queue-full")));
  EXPECT_TRUE(wait_until([&] { return waiting("q.dead").size() == 1; }));
}

}  // namespace
}  // namespace holler::test
