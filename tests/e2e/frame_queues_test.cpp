// Queues and history through frames: what that protocol adds to the rules tested through lines.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "tests/e2e/traffic.h"
#include "tests/e2e/worker.h"
#include "tests/support/frame_client.h"
#include "tests/support/scratch_directory.h"
#include "tests/support/seqs.h"

namespace holler::test {
namespace {

using testing::HasSubstr;

constexpr const char* kDone = "result { }";
constexpr const char* kConsume = "consume { subscription: 1 queue: 'q' }";

std::string failed_with(const std::string& code) {
  return "result { error { code: \"" + code + "\" } }";
}

// Expects the next frame to be one job, as in "soup/2", and returns its id.
std::string take(FrameClient& client, const std::string& expected) {
  const v1::ServerFrame frame = client.read();
  if (frame.delivery().jobs_size() != 1) throw std::runtime_error("no job: " + describe(frame));
  const v1::Job& job = frame.delivery().jobs(0);
  EXPECT_EQ(job.payload() + "/" + std::to_string(job.attempt()), expected);
  return std::to_string(job.id());
}

void settle(FrameClient& client, const std::string& job, const std::string& how) {
  EXPECT_EQ(client.ask("settle { id: 1 jobs: " + job + " verdict: " + how + " }"),
            "result { id: 1 }");
}

TEST(FrameQueues, AreDeclaredListedAndManaged) {
  const Broker broker;
  FrameClient client(broker);
  const std::string settings =
      "settings { attempts: 3 backoff_ms: 0 deadline_ms: 9000 max: 5 ttl_ms: 60000 }";
  const std::string dead =
      "queues { name: \"q.dead\" settings { backoff_ms: 0 deadline_ms: 9000 } }";
  for (
      const auto& [frame, answer] : std::vector<std::pair<std::string, std::string>>{
          {"declare_queue { name: 'q' pattern: 't' " + settings + " }", kDone},
          {"declare_queue { name: 'q' pattern: 't' settings { max: 6 } }", failed_with("conflict")},
          {"declare_queue { name: 'r' pattern: 't' settings { max: 0 } }", failed_with("syntax")},
          {"declare_queue { name: 'r' pattern: 't' settings { ttl_ms: 18446744073709551615 } }",
           failed_with("syntax")},
          {"declare_queue { pattern: 't' }", failed_with("bad-topic")},
          {"keep { rule { pattern: 'k' age_ms: 5 } }", kDone},
          {"publish { id: 1 batches { topic: 't' payloads: 'ab' sizes: [1, 1] reply: 'r' "
           "headers { name: 'n' value: 'v' } } }",
           "result { id: 1 }"},
          {"list_queues { }", R"(result { queues { name: "q" patterns: "t" )" + settings +
                                  " waiting: 2 } " + dead +
                                  R"( kept { pattern: "k" count: 1000 age_ms: 5 } })"},
          {"manage_queue { name: 'q' count: 1 }",
           R"(result { jobs { topic: "t" payload: "a" headers { name: "n" value: "v" } reply: "r" } })"},
          {"manage_queue { name: 'q' action: PURGE }", "result { number: 2 }"},
          {"manage_queue { name: 'q' action: UNBIND pattern: 't' }", kDone},
          {"manage_queue { name: 'q' action: UNBIND pattern: 't' }", failed_with("not-subscribed")},
          {"manage_queue { name: 'q' action: 99 }", failed_with("syntax")},
          {"manage_queue { name: 'q' action: DROP }", kDone},
          {"forget { pattern: 'k' }", kDone},
          {kConsume, failed_with("no-queue")},
          {"list_queues { }", kDone}}) {
    EXPECT_EQ(client.ask(frame), answer) << frame;
  }
}

TEST(FrameQueues, OptionsApplyAndResultsKeepTheOrderOfPublishes) {
  const Broker broker;
  Worker worker(broker, "QUEUE;max=4 q t");
  FrameClient client(broker);
  client.send(
      "publish { id: 1 batches { topic: 't' payloads: 'ab' sizes: [1, 1] options { key: 'k' } } "
      "batches { topic: 't' payloads: 'c' options { priority: 1 id: 'x' } } "
      "batches { topic: 't' payloads: 'c' options { id: 'x' } } "
      "batches { topic: 't' payloads: 'def' sizes: [1, 1, 1] options { delay_ms: 3600000 } } }");
  client.send("publish { id: 2 batches { topic: 'live' } }");
  client.send("publish { batches { topic: 't' } }");
  client.send("publish { id: 3 }");
  EXPECT_EQ(describe(client.read()),
            R"(result { id: 1 refusals { first: 5 count: 2 error { code: "queue-full" } } })");
  EXPECT_EQ(describe(client.read()), "result { id: 2 }");
  EXPECT_EQ(describe(client.read()),
            R"(result { refusals { count: 1 error { code: "queue-full" } } })");
  EXPECT_EQ(describe(client.read()), "result { id: 3 }");
  worker.must("CONSUME;prefetch=9 q");
  EXPECT_EQ(worker.offered(), (Lines{"c/1", "a/1"}));
  EXPECT_EQ(worker.counts("q"), "waiting=1 delayed=1 held=2");
}

TEST(FrameQueues, EachVerdictDoesWhatItSays) {
  const Broker broker;
  Worker admin(broker, "QUEUE;backoff=1h q t\nPUBLISH t x");
  FrameClient client(broker);
  EXPECT_EQ(client.ask(kConsume), kDone);
  settle(client, take(client, "x/1"), "RETURN");
  settle(client, take(client, "x/1"), "NACK delay_ms: 0");
  std::string job = take(client, "x/2");
  settle(client, job, "TOUCH");
  settle(client, job, "DEAD");
  EXPECT_EQ(FrameClient(broker).ask("manage_queue { name: 'q' action: REDRIVE }"),
            "result { number: 1 }");
  job = take(client, "x/1");
  EXPECT_EQ(client.ask("settle { id: 1 jobs: [" + job + ", " + job + "] }"),
            R"(result { id: 1 refusals { first: 1 count: 1 error { code: "no-job" } } })");
  EXPECT_EQ(admin.counts("q"), kEmpty);
}

TEST(FrameQueues, AConsumerEndsByUnsubscribeOrWithItsQueue) {
  const Broker broker;
  const std::string ended = "delivery { subscription: 1 ended: true }";
  Worker admin(broker, "QUEUE q t\nPUBLISH t x\nPUBLISH t y");
  FrameClient client(broker);
  EXPECT_EQ(client.ask(kConsume), kDone);
  const std::string job = take(client, "x/1");
  EXPECT_EQ(client.ask("subscribe { subscription: 1 pattern: 'a' }"), failed_with("syntax"));
  EXPECT_EQ(client.ask("unsubscribe { subscription: 1 }"), kDone);
  EXPECT_EQ(describe(client.read()), ended);
  settle(client, job, "ACK");
  EXPECT_EQ(client.ask(kConsume), kDone);
  take(client, "y/1");
  admin.must("DROP q");
  EXPECT_EQ(describe(client.read()), ended);
  client.subscribe(1, "a");
}

TEST(FrameQueues, OnlyGoodbyeGivesJobsBackForFree) {
  const Broker broker;
  Worker(broker).must("QUEUE;backoff=1h q t\nPUBLISH t x");
  for (const auto& [expected, polite] : {std::pair("x/1", true), {"x/1", false}, {"x/2", true}}) {
    FrameClient client(broker);
    EXPECT_EQ(client.ask(kConsume), kDone);
    take(client, expected);
    client.send("publish { id: 1 batches { topic: 't' options { delay_ms: 3600000 } } }");
    polite ? client.send("goodbye { }") : client.stream().half_close();
    EXPECT_EQ(client.read_to_end(), Lines{"result { id: 1 }"});
  }
}

TEST(FrameQueues, JobsWaitForTheWindow) {
  const Broker broker;
  Worker admin(broker, "QUEUE q t\nPUBLISH t a\nPUBLISH t b");
  FrameClient client(broker, "window: 1");
  EXPECT_EQ(client.ask("consume { subscription: 1 queue: 'q' prefetch: 2 }"), kDone);
  settle(client, take(client, "a/1"), "ACK");
  EXPECT_EQ(client.sync(), Lines{});
  client.send("window { bytes: 1000 }");
  take(client, "b/1");
}

TEST(FrameHistory, AReplayHasSeqsAndGoesLive) {
  const Broker broker;
  const Seqs seqs(broker);
  Worker publisher(broker, "KEEP;count=2 t\nPUBLISH t a\nPUBLISH t b\nPUBLISH t c\nPUBLISH t d");
  FrameClient client(broker);
  const auto subscribe = [&](const std::string& fields) {
    return client.ask("subscribe { subscription: 1 " + fields + " }");
  };
  const auto delivery = [](const std::string& payload, const std::string& seq) {
    return R"(delivery { subscription: 1 batches { topic: "t" payloads: ")" + payload +
           "\" seqs: " + seq + " } }";
  };
  EXPECT_EQ(subscribe("pattern: 'u' last: 1"), failed_with("not-kept"));
  EXPECT_EQ(subscribe("pattern: 't' after: " + seqs.text(1)), failed_with("gap"));
  EXPECT_EQ(subscribe("pattern: 't' last: 1"),
            "result { number: " + seqs.text(4) + " first_seq: " + seqs.text(4) + " }");
  EXPECT_EQ(describe(client.read()), delivery("d", seqs.text(4)));
  publisher.must("PUBLISH t e");
  EXPECT_EQ(client.sync(), Lines{delivery("e", seqs.text(5))});
}

TEST(FrameHistory, AReaderThatTrimmingOvertakesGetsAGap) {
  const Broker broker;
  const Seqs seqs(broker);
  Worker publisher(broker, "KEEP t\n" + repeated("PUBLISH " + bulk_message("t", 0) + "\n", 300));
  FrameClient client(broker, "window: 1");
  EXPECT_EQ(client.ask("subscribe { subscription: 1 pattern: 't' after: 0 }"),
            "result { number: " + seqs.text(300) + " first_seq: " + seqs.text(1) + " }");
  publisher.must("KEEP;count=1 t\nPUBLISH t new");
  client.send("window { bytes: 100000000 }");
  std::uint64_t seq = seqs[0];
  v1::ServerFrame frame;
  while (!(frame = client.read()).delivery().gap()) {
    ASSERT_EQ(frame.delivery().batches(0).seqs(0), ++seq);
  }
  EXPECT_THAT(describe(client.read()), HasSubstr(R"(payloads: "new" seqs: )" + seqs.text(301)));
}

TEST(FrameBackup, ACopyOfABusyBrokerStartsAnother) {
  const Broker broker;
  constexpr std::size_t kJobs = 200;
  Worker publisher(broker, "QUEUE q t");
  for (std::size_t i = 0; i < kJobs; ++i) publisher.must("PUBLISH " + bulk_message("t", i));

  const ScratchDirectory restored;
  std::ofstream copy(restored.path() / "holler.db");
  FrameClient client(broker);
  client.send("read_backup { start: true }");
  for (v1::Result part; !(part = client.read().result()).data().empty();) {
    copy << part.data() << std::flush;
    publisher.must("PUBLISH t meanwhile");
    client.send("read_backup { }");
  }

  const Broker second({"--data", restored.path()});
  Worker worker(second, "CONSUME;prefetch=1000 q");
  for (std::size_t i = 0; i < kJobs; ++i) {
    ASSERT_TRUE("t " + worker.take().payload == bulk_message("t", i)) << i;
  }
}

}  // namespace
}  // namespace holler::test
