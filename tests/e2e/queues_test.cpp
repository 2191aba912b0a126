// What a queue takes in, in what order it gives it out, and the commands that manage it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>

#include "tests/e2e/traffic.h"
#include "tests/e2e/worker.h"

namespace holler::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Attributes = std::map<std::string, std::string>;

TEST(Queues, EachStoresOneCopyOfWhatMatchesFromThenOn) {
  const Broker broker;
  auto listener = subscriber(broker, "a.1");
  Worker worker(broker,
                "PUBLISH a.1 early\nQUEUE q a.*\nQUEUE q *.1\nQUEUE all #\nQUEUE chat room\n"
                "PUBLISH a.1 both\nPUBLISH b.1 one\nPUBLISH c.2 other\nPUBLISH room hello");
  EXPECT_EQ(listener.sync(), (Lines{"MESSAGE a.1 early", "MESSAGE a.1 both"}));
  for (const auto& [queue, jobs] :
       std::map<std::string, Lines>{{"q", {"both/1", "one/1"}},
                                    {"all", {"both/1", "one/1", "other/1"}},
                                    {"chat", {"hello/1"}}}) {
    worker.must("CONSUME " + queue);
    EXPECT_EQ(worker.finish(jobs.size()), jobs);
    EXPECT_EQ(worker.counts(queue), kEmpty);
  }
}

TEST(Queues, ADeclaredQueueTakesTheNextPublishOnEveryThread) {
  const Broker broker;
  Worker admin(broker);
  for (std::size_t i = 0; i < 2 * kMostThreads; ++i) {
    Worker publisher(broker, "PUBLISH t before");
    admin.must("QUEUE q t");
    publisher.must("PUBLISH t stored");
    admin.must("UNBIND q t");
    publisher.must("PUBLISH t after");
  }
  EXPECT_EQ(admin.counts("q"), "waiting=8 delayed=0 held=0");
}

TEST(Queues, ARepeatIsHarmlessAndAStatedDifferenceIsAConflict) {
  const Broker broker;
  const std::string declare = "QUEUE;attempts=3;backoff=2s;deadline=1m;max=9;ttl=1h q a";
  Worker admin(broker, declare + "\nPUBLISH a kept\n" + declare + "\nQUEUE q a\nQUEUE plain z");
  for (const std::string setting :
       {"attempts=4", "backoff=1s", "deadline=30m", "max=8", "ttl=2h", "memory", "temporary"}) {
    admin.expect({{"QUEUE;" + setting + " q b", "-ERR conflict"}});
  }
  admin.must("PUBLISH b stray\nQUEUE;deadline=60s q c");
  const std::string idle = " delayed=0 held=0 consumers=0 ";
  EXPECT_EQ(admin.run("QUEUES"),
            (Lines{"+INFO plain waiting=0" + idle + "backoff=1s deadline=30m attempts=15 takes z",
                   "+INFO plain.dead waiting=0" + idle + "backoff=1s deadline=30m",
                   "+INFO q waiting=1" + idle +
                       "backoff=2s deadline=1m attempts=3 max=9 ttl=1h takes a c",
                   "+INFO q.dead waiting=0" + idle + "backoff=2s deadline=1m", "+OK"}));
}

TEST(Queues, EachMistakeGetsItsCodeAndIsNeverChatted) {
  const Broker broker;
  auto listener = chatter(broker);
  Worker admin(broker, "/queue q a");
  const std::string long_name = repeated("n", 251);
  const std::string too_long = repeated("x", 256);
  for (const auto& [error, commands] : std::map<std::string, Lines>{
           {"syntax",
            {"QUEUE q",
             "QUEUE q a b",
             "QUEUE;attempts=0 r a",
             "QUEUE;max=0 r a",
             "QUEUE;ttl=0s r a",
             "QUEUE;deadline=0s r a",
             "QUEUE;backoff=5 r a",
             "QUEUE;max=-1 r a",
             "QUEUE;durable r a",
             "CONSUME;prefetch=0 q",
             "ACK",
             "NACK;dead;delay=1s 1",
             "PEEK q 0",
             "PEEK q 1001",
             "PEEK q all",
             "QUEUES q",
             "PUBLISH;priority=10 a x",
             "PUBLISH;delay=1 a x",
             "PUBLISH;key= a x",
             "PUBLISH;id=" + too_long + " a x",
             "PUBLISH;delay=9999d a x"}},
           {"bad-topic",
            {"QUEUE r news*", "QUEUE r.* a", "QUEUE r _a", "QUEUE " + long_name + " a"}},
           {"no-queue",
            {"CONSUME r", "CANCEL r", "PEEK r", "PURGE r", "UNBIND r a", "DROP r", "REDRIVE r",
             "PUBLISH;delay=1s b x"}},
           {"no-job", {"ACK 1", "NACK 1", "TOUCH 1", "ACK soup"}},
           {"not-subscribed", {"CANCEL q", "UNBIND q b"}},
           {"conflict", {"QUEUE q.dead a", "QUEUE r.dead a", "DROP q.dead", "REDRIVE q.dead"}}}) {
    for (const auto& command : commands) {
      EXPECT_EQ(code(chatter(broker).ask(command)), "-ERR " + error) << command;
    }
  }
  EXPECT_EQ(listener.sync(), Lines{});
  EXPECT_THAT(admin.run("QUEUES"), ElementsAre(StartsWith("+INFO q waiting=0 delayed=0"),
                                               StartsWith("+INFO q.dead"), "+OK"));
}

TEST(Queues, AJobKeepsItsTopicHeadersReplyTopicAndEveryByte) {
  Broker broker;
  const std::string largest = repeated("0123456789abcdef", 4 * kMiB / 16);
  Worker(broker,
         "QUEUE q a.#\nPUBLISH;h.unit=%C2%B0C;reply=to.me;escaped a.b \\x00\\n\\xff\\\\\n"
         "PUBLISH a\nPUBLISH a " +
             largest)
      .must("QUEUE q a.#");
  broker.restart();
  Worker worker(broker, "CONSUME;prefetch=3 q");
  const Job job = worker.take();
  EXPECT_EQ(job.topic, "a.b");
  EXPECT_EQ(job.payload, R"(\x00\n\xff\\)");
  EXPECT_EQ(job.attributes, (Attributes{{"attempt", "1"},
                                        {"queue", "q"},
                                        {"escaped", ""},
                                        {"h.unit", "%C2%B0C"},
                                        {"reply", "to.me"}}));
  EXPECT_EQ(worker.take().payload, "");
  EXPECT_TRUE(worker.take().payload == largest);
}

TEST(Queues, AQueueAnswersForAServiceThatIsAway) {
  const Broker broker;
  Worker service(broker, "QUEUE;max=1 quotes quote");
  auto customer = script(broker);
  customer.send("REQUEST;timeout=1m quote AAPL\n");
  service.await_counts("quotes", "waiting=1 delayed=0 held=0");
  service.expect({{"REQUEST;timeout=1m quote MSFT", "-ERR queue-full"}, {"CONSUME quotes", "+OK"}});
  const Job job = service.take();
  service.must("PUBLISH " + job.attributes.at("reply") + " 42\nACK " + job.id);
  EXPECT_EQ(customer.read_line(), "REPLY 42");
}

TEST(Queues, AFullQueueRefusesByNameAndNoOtherQueueGetsTheMessage) {
  const Broker broker;
  Worker worker(broker, "QUEUE;max=3 small t\nQUEUE large t");
  EXPECT_EQ(worker.run("PUBLISH t 1\nPUBLISH t 2\nPUBLISH;delay=1h t 3\nPUBLISH t 4\nPUBLISH t 5"),
            (Lines{"+OK", "+OK", "+OK", "-ERR queue-full", "-ERR queue-full"}));
  EXPECT_EQ(worker.counts("large"), "waiting=2 delayed=1 held=0");

  worker.must("CONSUME small");
  EXPECT_EQ(worker.counts("small"), "waiting=1 delayed=1 held=1");
  EXPECT_THAT(script(broker).ask("PUBLISH t 6"),
              AllOf(StartsWith("-ERR queue-full"), HasSubstr("small")));
  EXPECT_EQ(worker.finish(1), Lines{"1/1"});
  worker.must("PUBLISH t 7");
  EXPECT_EQ(worker.finish(2), (Lines{"2/1", "7/1"}));
}

TEST(Queues, HigherPrioritiesGoFirstAndThenTheOldest) {
  const Broker broker;
  Worker worker(broker,
                "QUEUE q t\nPUBLISH t a\nPUBLISH;priority=5 t b\nPUBLISH;priority=9 t c\n"
                "PUBLISH;priority=0 t d\nPUBLISH;priority=5 t e\nCONSUME q");
  EXPECT_EQ(worker.finish(5), (Lines{"c/1", "b/1", "e/1", "a/1", "d/1"}));
}

TEST(Queues, ADelayHoldsTheJobBackButNotTheMessage) {
  const Broker broker;
  auto listener = subscriber(broker, "t");
  Worker worker(broker, "QUEUE q t\nCONSUME;prefetch=5 q\nPUBLISH;delay=1h t later\nPUBLISH t now");
  EXPECT_EQ(listener.sync(), (Lines{"MESSAGE t later", "MESSAGE t now"}));
  const Stopwatch watch;
  worker.must("PUBLISH;delay=200ms t soon");
  EXPECT_EQ(worker.finish(2), (Lines{"now/1", "soon/1"}));
  EXPECT_GE(watch.milliseconds(), 200);
  EXPECT_EQ(worker.counts("q"), "waiting=0 delayed=1 held=0");
}

TEST(Queues, AKeyGivesOneJobAtATimeInOrderWhateverItsPriorityOrDelay) {
  const Broker broker;
  Worker worker(broker,
                "QUEUE;backoff=10ms q t\nPUBLISH;key=a t a1\nPUBLISH;key=a;priority=9 t a2\n"
                "PUBLISH;key=a t a3\nPUBLISH;key=b;delay=1h t b1\nPUBLISH;key=b t b2\n"
                "PUBLISH;key=c t c1\nPUBLISH t free\nCONSUME;prefetch=9 q");
  EXPECT_EQ(worker.offered(), (Lines{"a1/1", "c1/1", "free/1"}));
  const Job first = worker.take();
  EXPECT_EQ(worker.finish(2), (Lines{"c1/1", "free/1"}));
  worker.must("NACK " + first.id);
  const Job again = worker.take();
  EXPECT_EQ(again.brief(), "a1/2");
  EXPECT_EQ(worker.offered(), Lines{});
  worker.must("NACK;dead " + again.id);
  EXPECT_EQ(worker.offered(), Lines{"a2/1"});
  EXPECT_EQ(worker.finish(2), (Lines{"a2/1", "a3/1"}));
  EXPECT_EQ(worker.offered(), Lines{});
}

TEST(Queues, ARepeatedIdOnATopicIsConfirmedAndNotStoredAgain) {
  const Broker broker;
  Worker worker(
      broker, "QUEUE;max=2 q *\nPUBLISH;id=7 a first\nPUBLISH;id=7 a repeat\nPUBLISH;id=7 b other");
  Worker(broker).expect(
      {{"PUBLISH;id=7 a though full", "+OK"}, {"PUBLISH;id=8 a refused", "-ERR queue-full"}});
  worker.must("CONSUME q");
  EXPECT_EQ(worker.finish(2), (Lines{"first/1", "other/1"}));
  worker.must("PUBLISH;id=7 a though done\nPUBLISH;id=8 a retried");
  EXPECT_EQ(worker.finish(1), Lines{"retried/1"});
  EXPECT_EQ(worker.counts("q"), kEmpty);
}

TEST(Queues, PeekShowsWithoutTakingAndPurgeSparesHeldJobs) {
  const Broker broker;
  Worker worker(broker, "QUEUE q t\nPUBLISH t held\nCONSUME q");
  worker.must("PUBLISH;delay=1h t late\n" + repeated("PUBLISH t x\n", 11) +
              "PUBLISH;priority=1;h.a=b t top");
  EXPECT_EQ(worker.run("PEEK q 2"), (Lines{"+INFO JOB;attempt=0;queue=q;h.a=b t top",
                                           "+INFO JOB;attempt=0;queue=q t x", "+OK"}));
  EXPECT_EQ(worker.run("PEEK q").size(), 10 + 1);
  EXPECT_EQ(worker.run("PEEK q 1000").size(), 13 + 1);
  EXPECT_EQ(worker.counts("q"), "waiting=12 delayed=1 held=1");
  worker.must("PURGE q\nPUBLISH t next");
  EXPECT_EQ(worker.counts("q"), "waiting=1 delayed=0 held=1");
  EXPECT_EQ(worker.finish(2), (Lines{"held/1", "next/1"}));
}

TEST(Queues, DropDeletesJobsAndDeadLettersAndTellsConsumers) {
  const Broker broker;
  Worker worker(broker, "QUEUE q t\nPUBLISH t 1\nPUBLISH t 2\nPUBLISH t 3\nCONSUME q");
  worker.must("NACK;dead " + worker.take().id);
  const Job held = worker.take();
  Worker admin(broker, "DROP q");
  EXPECT_THAT(worker.client().read_line(), StartsWith("NOTICE no-queue q "));
  worker.expect({{"ACK " + held.id, "-ERR no-job"}, {"QUEUES", "+OK"}});
  admin.must("PUBLISH t unstored\nQUEUE;max=1 q t\nPUBLISH t new");
  EXPECT_EQ(admin.counts("q"), "waiting=1 delayed=0 held=0");
  EXPECT_EQ(admin.counts("q.dead"), kEmpty);
}

TEST(Queues, ATemporaryQueueEndsWithItsConnection) {
  const Broker broker;
  Worker owner(broker, "QUEUE;temporary mine t\nQUEUE;memory ours t\nPUBLISH t x\nCONSUME mine");
  EXPECT_EQ(owner.take().brief(), "x/1");
  Worker other(broker);
  EXPECT_EQ(other.counts("mine"), "waiting=0 delayed=0 held=1");
  owner.client().reset();
  other.await_counts("mine", "");
  EXPECT_EQ(other.counts("mine.dead"), "");
  EXPECT_EQ(other.counts("ours"), "waiting=1 delayed=0 held=0");
}

TEST(Queues, FullMemoryQueuesRefuseAndTheRestGoesOn) {
  const Broker broker({"--max-memory", "8MiB", "--max-payload", "64KiB"});
  Worker worker(broker, "QUEUE;memory q t\nQUEUE disk d");
  std::size_t stored = 0;
  Lines answer;
  while ((answer = worker.run("PUBLISH " + bulk_message("t", stored))) == Lines{"+OK"}) {
    ASSERT_LT(++stored, kMiB / kBulkMessageSize);
  }
  EXPECT_EQ(answer, Lines{"-ERR queue-full"});
  EXPECT_GT(stored, 20);
  worker.must("PUBLISH " + bulk_message("d", 0) + "\nCONSUME q");
  EXPECT_EQ(worker.finish(stored).size(), stored);
  worker.must("PUBLISH " + bulk_message("t", 0));
}

TEST(Queues, RepliesKeepTheOrderOfStoredAndUnstoredCommands) {
  const Broker broker;
  auto client = chatter(broker);
  client.run("QUEUE q stored");
  client.run("QUEUE;max=1 tiny full");
  client.run("KEEP kept");
  client.run("PUBLISH full x");
  const Lines round = {"+OK",
                       "-ERR bad-topic",
                       "-ERR queue-full",
                       "PONG",
                       "+OK",
                       "-ERR no-job",
                       "+OK",
                       "-ERR no-responders",
                       "-ERR queue-full",
                       "-ERR not-subscribed",
                       "-ERR no-queue",
                       "-ERR queue-full",
                       "+OK"};
  client.send(
      repeated("PUBLISH stored x\nPUBLISH * x\nPUBLISH full x\nPING\nPUBLISH live x\nACK 1\n"
               "PUBLISH kept x\nREQUEST nobody x\nPUBLISH full x\nUNSUBSCRIBE b\nPEEK r\n"
               "MODE quiet\nPUBLISH stored x\nPUBLISH full x\nMODE verbose\n",
               50));
  for (int i = 0; i < 50; ++i) {
    for (const auto& expected : round) ASSERT_EQ(code(client.read_line()), expected) << i;
  }
}

TEST(Queues, AHalfCloseOrQuitStillGetsEveryConfirm) {
  Broker broker;
  Worker(broker).must("QUEUE q t");
  const std::string publishes = repeated("PUBLISH t x\n", 1000);
  const Lines heard(1000, "MESSAGE t x");
  Lines then_error(1000, "+OK");
  then_error.emplace_back("-ERR unterminated-line");
  expect_conversations(broker, {{publishes, Lines(1000, "+OK"), heard},
                                {"MODE raw quiet\n" + publishes, {}, heard},
                                {publishes + "PUBLISH t cut", then_error, heard}});
  expect_closed(broker, {{publishes + "QUIT\nPUBLISH t late\n", Lines(1001, "+OK"), heard}});
  broker.stop(SIGKILL);
  broker.restart();
  EXPECT_EQ(Worker(broker).counts("q"), "waiting=4000 delayed=0 held=0");
}

}  // namespace
}  // namespace holler::test
