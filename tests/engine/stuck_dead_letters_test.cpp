#include "tests/engine/namespace_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class StuckDeadLetters : public ExchangeFixture {
 protected:
  void reject_one(const std::string& queue) {
    expect(2, Get{queue});
    settle(2, received(), Action::kDeadLetter);
  }
};

TEST_F(StuckDeadLetters, AtLeastOnceWaitsForAnExchangeAndARoute) {
  const amqp::QueueArguments traits{
      .durable = true, .dead_letter_exchange = "x", .quorum = true, .at_least_once = true};
  declare("q", traits);
  crash_and_restart();
  declare("q", traits);
  expect(1, AmqpQueue{"q", {.durable = true, .dead_letter_exchange = "x", .quorum = true}},
         "conflict");
  fill("q", {"1"});
  reject_one("q");
  pass(1min);
  EXPECT_THAT(drain("q"), IsEmpty()) << "it is not delivered again";
  expect(1, DeleteQueue{.name = "q", .as_owner = true, .if_empty = true}, "conflict");
  expect(1, AmqpExchange{"x", {Kind::kFanout}});
  fault = StoreError::Kind::kUndone;
  pass(1s);
  pass(1s);
  EXPECT_EQ(counts("q"), (Counts{.delayed = 1}));

  declare("dead");
  expect(1, Bind{"x", "dead"});
  pass(1s);
  ASSERT_THAT(drain("dead"), ElementsAre("1"));
  EXPECT_EQ(last.at("1").message.envelope()->deaths.at(0).reason, Reason::kRejected);
  EXPECT_EQ(last.at("1").message.envelope()->deaths.at(0).count, 1);
  EXPECT_EQ(counts("q"), Counts());
}

TEST_F(StuckDeadLetters, CopiesOfASharedMessageWaitForRoomInTheStore) {
  constexpr std::size_t kQueues = 12;
  declare("sink");
  for (std::size_t number = 0; number < kQueues; ++number) {
    const std::string name = std::to_string(number);
    declare(name, dead_lettering_to("sink", {.message_ttl = 1s}));
    expect(1, Bind{"amq.fanout", name});
  }
  expect(1, to("amq.fanout", "", std::string(900'000, 'x')));
  pass(2s);
  pass(2s);
  EXPECT_THAT(counts("sink").waiting, testing::AllOf(testing::Ge(3), testing::Le(5)));

  std::size_t taken = 0;
  for (std::size_t round = 0; round < 2 * kQueues && taken < kQueues; ++round) {
    taken += drain("sink").size();
    pass(2s);
  }
  EXPECT_EQ(taken, kQueues);
}

using StuckInANamespace = NamespaceFixture;

TEST_F(StuckInANamespace, NothingOfARetryLoopIsStuckForLackOfRoom) {
  for (const std::size_t size : {std::size_t{20}, 2 * core::kKiB}) {
    const std::string work = "work" + std::string(100, 'x') + std::to_string(size);
    const std::string retry = "retry" + work;
    red().max_memory = 0;
    expect(kInRed, AmqpQueue{work, dead_lettering_to(retry, {})});
    expect(kInRed, AmqpQueue{retry, dead_lettering_to(work, {.message_ttl = 1s})});
    constexpr std::size_t kJobs = 50;
    for (std::size_t job = 0; job < kJobs; ++job)
      expect(kInRed, to("", work, std::string(size, 'x')));
    red().max_memory = core::kKiB;
    for (std::size_t job = 0; job < kJobs; ++job) {
      expect(kInRed, Get{work});
      expect(kInRed, Settle{{deliveries.back().second.delivery}, Settle::Action::kDeadLetter});
    }
    pass(2s);
    pass(2s);
    deliveries.clear();
    EXPECT_EQ(take_all(kInRed, work).size(), kJobs);
  }
}

TEST_F(StuckInANamespace, CopiesOfASharedMessageWaitForRoomUnderItsCaps) {
  constexpr int kQueues = 20;
  red().max_disk = red().max_memory = 64 * core::kKiB;
  for (const bool durable : {false, true}) {
    const std::string sink = durable ? "disk" : "memory";
    expect(kInRed, AmqpQueue{sink, {.durable = durable}});
    for (int number = 0; number < kQueues; ++number) {
      const std::string name = sink + std::to_string(number);
      expect(kInRed,
             AmqpQueue{name, dead_lettering_to(sink, {.durable = durable, .message_ttl = 1s})});
      expect(kInRed, Bind{.source = "amq.topic", .destination = name, .key = sink});
    }
    expect(kInRed, ToTopic{{sink, std::string(20'000, 'x')}});
    pass(2s);
    pass(2s);
    EXPECT_THAT(counts(sink, kInRed).waiting, testing::AllOf(testing::Ge(2), testing::Le(3)));

    std::size_t taken = 0;
    for (int round = 0; round < 2 * kQueues && taken < kQueues; ++round) {
      taken += take_all(kInRed, sink).size();
      pass(2s);
    }
    EXPECT_EQ(taken, kQueues);
  }
}

TEST_F(StuckDeadLetters, TheyOutlastACrashAndTheExpiryOfTheirQueue) {
  declare("q",
          dead_lettering_to(
              "dead", {.durable = true, .message_ttl = 1s, .expires = 2s, .at_least_once = true}));
  fill("q", Strings(3000, "x"));
  pass(1min);
  crash_and_restart();
  pass(1min);
  declare("dead");
  for (int round = 0; round < 5; ++round) pass(1s);
  EXPECT_EQ(counts("dead").waiting, 3000);
  expect(1, Peek{"q"}, "no-queue");
}

TEST_F(StuckDeadLetters, TheyCountTowardsALimitThatRejectsAndCanBePurged) {
  declare("q",
          dead_lettering_to(
              "none", {.max_length = 1, .overflow = Overflow::kReject, .at_least_once = true}));
  fill("q", {"1"});
  reject_one("q");
  fill("q", {"2"});
  EXPECT_THAT(failures(), ElementsAre(0));
  expect(1, Purge{"q"});
  EXPECT_EQ(answer().count, 1);
  EXPECT_EQ(counts("q"), Counts());
}

TEST_F(StuckDeadLetters, OneThatIsRejectedOnwardWaitsForTheLastQueue) {
  declare("last", {.max_length = 1, .overflow = Overflow::kReject});
  declare("closed",
          dead_lettering_to("last", {.max_length = 0, .overflow = Overflow::kRejectAndDeadLetter}));
  declare("q", dead_lettering_to("closed", {.max_length = 0}));
  fill("q", {"1", "2", "3"});
  for (const char* next : {"1", "2", "3"}) {
    pass(1s);
    EXPECT_THAT(drain("last"), ElementsAre(next));
  }
}

TEST_F(StuckDeadLetters, OneThatIsTriedAgainStaysAheadOfANewOne) {
  declare("dead", {.max_length = 1, .overflow = Overflow::kReject});
  declare("q", dead_lettering_to("dead", {.max_length = 0}));
  fill("q", {"1", "2"});
  now += 1s;
  fill("q", {"3"});
  for (const char* next : {"1", "2", "3"}) {
    EXPECT_THAT(drain("dead"), ElementsAre(next));
    pass(1s);
  }
}

TEST_F(StuckDeadLetters, AGetLooksPastThoseThatHaveExpired) {
  declare("q");
  submit(1, ToExchanges{{entry("old", {"", "q", "", 0s}), entry("new", {"", "q"})}});
  expect(2, Get{"q"});
  EXPECT_THAT(received(), ElementsAre("new"));
}

TEST_F(StuckDeadLetters, AQueueStopsAtAnExpiredJobOnceItHasItsShare) {
  declare("q",
          dead_lettering_to("dead", {.durable = true, .message_ttl = 1s, .at_least_once = true}));
  fill("q", Strings(3000, "x"));
  pass(2s);
  expect(2, Get{"q"});
  expect(2, Consume{"q", 1, 100});
  EXPECT_EQ(counts("q"), (Counts{.waiting = 1976, .delayed = 1024}));
  const std::uint64_t commits = engine->status().commits;
  for (int round = 0; round < 3; ++round) pass(1s);
  EXPECT_EQ(engine->status().commits, commits);
  declare("dead");
  for (int round = 0; round < 3; ++round) pass(1s);
  EXPECT_EQ(counts("dead").waiting, 3000);
}

TEST_F(StuckDeadLetters, OneQueueLeavesSlotsToOthersAndOutlastsWhatItHadToPutBack) {
  caps.held_jobs = 40;
  crash_and_restart();
  declare("hog", dead_lettering_to("none", {.at_least_once = true}));
  fill("hog", Strings(10, "x"));
  for (int count = 0; count < 10; ++count) reject_one("hog");
  declare("q", dead_lettering_to("none", {.expires = 5s, .at_least_once = true}));
  fill("q", {"1", "2", "3"});
  for (int count = 0; count < 3; ++count) reject_one("q");
  pass(2s);
  EXPECT_EQ(counts("q"), (Counts{.waiting = 1, .delayed = 2}));
  declare("none");
  for (int round = 0; round < 10; ++round) pass(1s);
  EXPECT_THAT(drain("q"), ElementsAre("3!"));
  for (int round = 0; round < 10; ++round) pass(1s);
  expect(1, Peek{"q"}, "no-queue");
}

TEST_F(StuckDeadLetters, AnAutoDeleteQueueGoesOnlyAfterThem) {
  declare("q", dead_lettering_to("dead", {.auto_delete = true, .at_least_once = true}));
  fill("q", {"1"});
  expect(2, Consume{"q"});
  settle(2, received(), Action::kDeadLetter);
  expect(2, Cancel{"q"});
  declare("dead");
  pass(1s);
  EXPECT_THAT(drain("dead"), ElementsAre("1"));
  expect(1, Peek{"q"}, "no-queue");
}

}  // namespace
}  // namespace holler::engine
