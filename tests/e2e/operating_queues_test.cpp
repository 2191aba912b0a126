// Changing a queue that is in use, and seeing and handling its jobs one by one.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/e2e/worker.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::vector<Job> listed(Worker& who, const std::string& command) {
  std::vector<Job> jobs;
  for (const std::string& line : who.client().run(command)) {
    jobs.emplace_back(line.substr(std::string_view("+INFO ").size()));
  }
  return jobs;
}

// As "payload state".
Lines states(Worker& who, const std::string& command) {
  Lines lines;
  for (const Job& job : listed(who, command)) {
    lines.push_back(job.payload + " " + job.attributes.at("state"));
  }
  return lines;
}

std::string lasting_id(Worker& who, const std::string& command) {
  return listed(who, command).at(0).attributes.at("job");
}

std::string summary(Worker& who) { return who.client().run("QUEUES").at(0); }

TEST(LiveSettings, ApplyToTheJobsThatAreThere) {
  const Broker broker;
  Worker admin(broker, "QUEUE;attempts=1;backoff=1h;max=1 q t\nPUBLISH t a");
  Worker worker(broker, "CONSUME q");
  const Job job = worker.take();
  admin.expect({{"PUBLISH t b", "-ERR queue-full"}});
  admin.must("/SET;attempts=2;backoff=0s;max=0 q\nPUBLISH t b");
  worker.must("NACK " + job.id);
  EXPECT_THAT(worker.finish(2), ElementsAre("a/2", "b/1"));
  EXPECT_THAT(summary(admin), AllOf(HasSubstr("attempts=2"), Not(HasSubstr("max="))));
}

TEST(LiveSettings, ANewTtlExpiresOldJobs) {
  const Broker broker;
  Worker admin(broker, "QUEUE q t\nPUBLISH t old");
  Worker(broker).must("/SET;ttl=1ms q");
  admin.await_counts("q.dead", "waiting=1 delayed=0 held=0");
}

TEST(LiveSettings, AProgramMayGoOnDeclaringWhatWasChanged) {
  const Broker broker;
  Worker program(broker, "QUEUE;attempts=3;backoff=2s q t");
  Worker(broker).must("/SET;attempts=10 q");
  program.expect(
      {{"QUEUE;attempts=3;backoff=2s q t", "+OK"}, {"QUEUE;backoff=5s q t", "-ERR conflict"}});
  EXPECT_THAT(summary(program), HasSubstr("attempts=10"));
}

TEST(LiveSettings, APausedQueueTakesJobsAndLetsHeldOnesBeSettled) {
  const Broker broker;
  Worker admin(broker, "QUEUE q t\nPUBLISH t a");
  Worker worker(broker, "CONSUME q");
  const Job job = worker.take();
  admin.must("/PAUSE q\nPUBLISH t b");
  worker.must("ACK " + job.id);
  EXPECT_THAT(worker.offered(), IsEmpty());
  EXPECT_THAT(summary(worker), HasSubstr(" paused"));
  admin.must("/resume q");
  EXPECT_THAT(worker.finish(1), ElementsAre("b/1"));
}

TEST(LiveSettings, OutlastACrash) {
  Broker broker;
  Worker(broker).must("QUEUE;attempts=3 q t\nPUBLISH t a\n/SET;attempts=7;ttl=1d q\n/PAUSE q");
  broker.stop(SIGKILL);
  broker.restart();
  Worker worker(broker, "QUEUE;attempts=3 q t\nCONSUME q");
  EXPECT_THAT(worker.offered(), IsEmpty());
  EXPECT_THAT(summary(worker),
              AllOf(HasSubstr("attempts=7"), HasSubstr("ttl=1d"), HasSubstr(" paused")));
}

TEST(LiveSettings, AMistakeChangesNothing) {
  const Broker broker;
  Worker admin(broker, "QUEUE q t");
  const std::string before = summary(admin);
  admin.expect({{"/SET q", "-ERR syntax"},
                {"/SET;attempts=0;max=5 q", "-ERR syntax"},
                {"/SET;deadline=0s q", "-ERR syntax"},
                {"/SET;memory q", "-ERR syntax"},
                {"/SET;max=5 q.dead", "-ERR conflict"},
                {"/SET;max=5 other", "-ERR no-queue"},
                {"/PAUSE other", "-ERR no-queue"}});
  EXPECT_EQ(summary(admin), before);
}

TEST(LiveSettings, WithoutASlashTheWordsAreChat) {
  const Broker broker;
  LineClient listener = chatter(broker);
  LineClient talker = chatter(broker);
  for (const std::string word : {"SET", "PAUSE", "RESUME", "JOBS", "JOB", "RETRY", "DELETE"}) {
    talker.send(word + " q\n");
    EXPECT_THAT(listener.read_line(), HasSubstr(word + " q"));
  }
}

TEST(JobListing, SaysWhyEachJobIsWhereItIs) {
  const Broker broker;
  Worker admin(broker,
               "QUEUE q t\nPUBLISH;key=k t first\nPUBLISH;key=k t second\nPUBLISH;delay=1h t late");
  Worker worker(broker, "CLIENT resizer\nCONSUME q");
  worker.take();
  admin.must("PUBLISH;priority=3 t next");

  EXPECT_THAT(states(admin, "/JOBS q"),
              ElementsAre("first held", "next ready", "second blocked", "late delayed"));
  const std::vector<Job> jobs = listed(admin, "/JOBS q");
  EXPECT_THAT(jobs[0].attributes.at("holder"), HasSubstr("resizer"));
  EXPECT_EQ(jobs[0].attributes.at("attempt"), "1");
  EXPECT_EQ(jobs[1].attributes.at("priority"), "3");
  EXPECT_EQ(jobs[2].attributes.at("key"), "k");
  EXPECT_EQ(jobs[2].attributes.at("behind"), jobs[0].attributes.at("job"));
  EXPECT_TRUE(jobs[3].attributes.contains("due"));
  EXPECT_THAT(states(admin, "/jobs;state=Blocked q"), ElementsAre("second blocked"));
  admin.expect({{"/RETRY q " + jobs[2].attributes.at("job"), "-ERR conflict"}});
}

TEST(JobListing, PagesHaveEachJobOnce) {
  const Broker broker;
  Worker admin(broker, "QUEUE q t");
  Lines expected;
  for (int i = 0; i < 7; ++i) {
    expected.push_back(std::to_string(i));
    admin.must((i < 4 ? "PUBLISH t " : "PUBLISH;delay=1h t ") + expected.back());
  }
  Lines seen;
  std::string page;
  do {
    admin.client().send("/JOBS;count=3" + page + " q\n");
    std::string line = admin.client().read_line();
    for (; line.starts_with("+INFO"); line = admin.client().read_line()) {
      seen.push_back(line.substr(line.rfind(' ') + 1));
    }
    ASSERT_THAT(line, testing::StartsWith("+OK"));
    page = line.substr(std::min(line.find(";page="), line.size()));
  } while (!page.empty());
  EXPECT_EQ(seen, expected);
  admin.expect({{"/JOBS;page=junk q", "-ERR syntax"},
                {"/JOBS;state=ready;page=3 q", "-ERR syntax"},
                {"/JOBS;state=stuck q", "-ERR syntax"},
                {"/JOBS;count=1001 q", "-ERR syntax"}});
}

TEST(JobListing, CutsLongPayloadsBetweenCharacters) {
  const Broker broker;
  const std::string payload = std::string(255, 'x') + "é and more";
  Worker admin(broker, "QUEUE q t\nPUBLISH t " + payload);
  const Job job = listed(admin, "/JOBS q").at(0);
  EXPECT_EQ(job.payload, std::string(255, 'x'));
  EXPECT_EQ(job.attributes.at("size"), std::to_string(payload.size()));
  EXPECT_EQ(listed(admin, "/JOB q " + job.attributes.at("job")).at(0).payload, payload);
}

TEST(JobListing, ADeadLetterKeepsItsIdAndErrorAndIsRetriedAlone) {
  const Broker broker;
  Worker admin(broker, "QUEUE;attempts=1 q t\nPUBLISH t a\nPUBLISH t b");
  const std::string id = lasting_id(admin, "/JOBS q");
  Worker worker(broker, "CONSUME q");
  worker.must("NACK;error=no%20oven%1B[2J " + worker.take().id);
  worker.must("NACK;dead " + worker.take().id);

  const Job dead = listed(admin, "/JOB q " + id).at(0);
  EXPECT_EQ(dead.attributes.at("state"), "dead");
  EXPECT_EQ(dead.attributes.at("dead-reason"), "attempts");
  EXPECT_THAT(dead.attributes.at("error"), AllOf(HasSubstr("no%20oven"), Not(HasSubstr("%1B"))));
  admin.must("/RETRY q " + id);
  EXPECT_THAT(worker.finish(1), ElementsAre("a/1"));
  EXPECT_THAT(states(admin, "/JOBS;state=dead q"), ElementsAre("b dead"));
  admin.expect({{"/JOB q " + id, "-ERR no-job"}, {"/RETRY q " + id, "-ERR no-job"}});
}

TEST(JobListing, TheBrokerSaysWhyItTookAJobBack) {
  const Broker broker;
  Worker admin(broker, "QUEUE;deadline=20ms;backoff=1h q t\nPUBLISH t a");
  const Worker worker(broker, "CONSUME q");
  admin.await_counts("q", "waiting=0 delayed=1 held=0");
  EXPECT_THAT(listed(admin, "/JOBS q").at(0).attributes.at("error"), HasSubstr("deadline"));
}

TEST(JobListing, OneJobIsRunNowOrDeletedUnlessItIsHeld) {
  const Broker broker;
  Worker admin(broker, "QUEUE q t\nPUBLISH;key=k;delay=1h t a\nPUBLISH;key=k t b");
  admin.must("PUBLISH;delay=2h t c");
  Worker worker(broker, "CONSUME q");
  admin.must("/DELETE q " + lasting_id(admin, "/JOBS;state=delayed q"));
  EXPECT_THAT(worker.finish(1), ElementsAre("b/1"));

  const std::string id = lasting_id(admin, "/JOBS q");
  admin.must("/RETRY q " + id);
  const Job job = worker.take();
  EXPECT_EQ(job.brief(), "c/1");
  admin.expect({{"/DELETE q " + id, "-ERR conflict"},
                {"/RETRY q " + id, "-ERR conflict"},
                {"/DELETE q soup", "-ERR syntax"}});
  worker.must("ACK " + job.id);
  EXPECT_EQ(admin.counts("q"), kEmpty);
}

TEST(JobListing, ARetryRespectsTheLimitOfTheQueue) {
  const Broker broker;
  Worker admin(broker, "QUEUE;max=1 q t\nPUBLISH t a\nCONSUME q\nCANCEL q");
  admin.must("NACK;dead " + admin.take().id + "\nPUBLISH t b");
  admin.expect({{"/RETRY q " + lasting_id(admin, "/JOBS;state=dead q"), "-ERR queue-full"}});
}

TEST(Stopping, AnIdOfAQueueInMemoryNamesNoJobAfterARestart) {
  Broker broker;
  const std::string fill = "QUEUE;memory q t\nPUBLISH t a";
  std::string id;
  {
    Worker admin(broker, fill);
    id = lasting_id(admin, "/JOBS q");
  }
  broker.restart();
  Worker(broker, fill).expect({{"/DELETE q " + id, "-ERR no-job"}});
}

TEST(Stopping, AHeldJobMayBeSettledAndNoOtherGoesOut) {
  Broker broker({"--shutdown-timeout", "1h"});
  {
    Worker worker(broker, "QUEUE q t\nPUBLISH;key=k t a\nPUBLISH;key=k t b\nCONSUME q");
    const Job job = worker.take();
    broker.process().signal(SIGTERM);
    broker.process().wait_for_errors("for held jobs to be settled: 1");
    worker.client().send("ACK " + job.id + "\n");
    EXPECT_THAT(codes(worker.client().read_to_end()), ElementsAre("+OK", "-ERR shutting-down"));
  }
  EXPECT_EQ(broker.process().wait(), 0);
  broker.restart();
  EXPECT_THAT(Worker(broker, "CONSUME q").finish(1), ElementsAre("b/1"));
}

TEST(Stopping, ASecondSignalOrTheTimeoutEndsTheWait) {
  for (const bool signals_twice : {true, false}) {
    Broker broker({"--shutdown-timeout", signals_twice ? "1h" : "100ms"});
    {
      Worker worker(broker, "QUEUE q t\nPUBLISH t a\nCONSUME q");
      worker.take();
      broker.process().signal(SIGTERM);
      if (signals_twice) {
        broker.process().wait_for_errors("for held jobs");
        broker.process().signal(SIGTERM);
      }
      EXPECT_THAT(codes(worker.client().read_to_end()), ElementsAre("-ERR shutting-down"));
    }
    EXPECT_EQ(broker.process().wait(), 0);
    broker.restart();
    EXPECT_THAT(Worker(broker, "CONSUME q").finish(1), ElementsAre("a/1"));
  }
}

}  // namespace
}  // namespace holler::test
