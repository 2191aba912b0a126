#include "broker/engine/lane/lane.h"
#include "tests/engine/exchange_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class WaitingCommands : public ExchangeFixture {
 protected:
  WaitingCommands() {
    declare("full");
    declare("other", {.durable = true});
  }

  void make_room() {
    expect(1, Purge{"full"});
    pass(1s);
  }
  static UpdateRights rights(core::Rights granted) {
    return {.user = std::make_shared<core::User>(core::User{"u", "", std::move(granted)})};
  }
};

TEST_F(WaitingCommands, NewRightsApplyToThoseThatAreParked) {
  const std::uint64_t partly = submit(2, flood("full"));
  const std::array others = {submit(2, to("", "other")), submit(2, ToTopic{{"t", "x"}}),
                             submit(2, Peek{"other"}), submit(2, Purge{"other"})};
  const std::uint64_t stored = counts("full").waiting;
  tell(2, rights({}));
  make_room();
  EXPECT_EQ(outcome(partly), "denied");
  EXPECT_EQ(answers.at(partly).count, stored);
  for (const auto command_id : others) EXPECT_EQ(outcome(command_id), "denied");
  EXPECT_EQ(counts("full"), Counts());
}

TEST_F(WaitingCommands, NewRightsApplyToThoseAheadOfThemAndNotToLaterOnes) {
  const std::uint64_t earlier = submit(2, Consume{"other"});
  submit(2, rights({}));
  const std::uint64_t later = submit(2, Consume{"other"});
  EXPECT_EQ(outcome(earlier), "denied");
  EXPECT_EQ(outcome(later), "ok");
}

TEST_F(WaitingCommands, NewRightsEndAReplayAndABackup) {
  expect(1, Keep{"t"});
  expect(1, ToTopic{{"t", "x"}, {}, /*kept=*/true});
  output_room = 0;
  expect(2, StartReplay{1, "t", {.after = 0}});
  const std::uint64_t backup = submit(2, ReadBackup{true});
  run_until_idle();
  tell(2, rights({}));
  output_room = SIZE_MAX;
  pass(1s);
  EXPECT_EQ(outcome(backup), "denied");
  ASSERT_EQ(replayed.size(), 1);
  EXPECT_THAT(replayed[0].second.chunk.messages, IsEmpty());
}

TEST_F(WaitingCommands, AClosingClientIsToldExactlyWhatWasStored) {
  const std::uint64_t partly = submit(2, flood("full", 1));
  const std::uint64_t behind = submit(2, flood("full", 2));
  const std::uint64_t barrier = submit(2, Barrier());
  tell(2, StopWaiting{2});
  EXPECT_EQ(outcome(behind), "limit");
  EXPECT_EQ(answers.at(behind).count, 0);
  expect(2, CloseScope{2});
  EXPECT_FALSE(is_answered(partly));

  tell(2, StopWaiting());
  EXPECT_EQ(outcome(partly), "limit");
  EXPECT_EQ(answers.at(partly).count, counts("full").waiting);
  EXPECT_EQ(outcome(barrier), "ok");
  EXPECT_EQ(blocked[2], "");
  expect(2, flood("full"), "limit");
}

TEST_F(WaitingCommands, AFailedCommitUndoesOnlyItsOwnPartOfABatch) {
  constexpr std::size_t kCopies = 256;
  for (std::size_t copy = 0; copy < kCopies; ++copy) {
    expect(1, WorkQueue{"q" + std::to_string(copy), "t"});
  }
  const Publish::Entry entry{{"t", "x"}, Publish::Source::kTopic};
  during_commit = [&] { during_commit = [&] { fault = StoreError::Kind::kUndone; }; };
  const std::uint64_t partly = submit(2, Publish{.entries = std::vector(300, entry)});
  EXPECT_EQ(outcome(partly), "storage");
  EXPECT_EQ(answers.at(partly).count, Lane::kMaxJobs / kCopies);
  EXPECT_EQ(counts("q0").waiting, answers.at(partly).count);
}

TEST_F(WaitingCommands, ABlockedChannelCanConsumeButClosesInItsTurn) {
  const std::uint64_t sent = submit(2, flood("full", 1));
  expect(2, Consume{"other", 7, 1, 1});
  expect(2, Cancel{"other", 7});
  const std::uint64_t close = submit(2, CloseScope{1});
  EXPECT_FALSE(is_answered(close));
  make_room();
  EXPECT_EQ(outcome(sent), "ok");
  EXPECT_EQ(outcome(close), "ok");
}

TEST_F(WaitingCommands, NothingOvertakesARedrive) {
  expect(1, WorkQueue{.name = "q", .pattern = "q", .ttl = 1h});
  fill("q", Strings(12'000, "x"));
  pass(1h);
  const std::uint64_t redrive = submit(2, Redrive{"q"});
  expect(2, Purge{"q.dead"});
  EXPECT_EQ(answer().count, 0);
  EXPECT_EQ(answers.at(redrive).count, 12'000);
}

TEST_F(WaitingCommands, NeitherANackNorADepartureOvertakesAPurge) {
  fill("other", {"held"});
  expect(2, Get{"other"});
  received();
  fill("other", Strings(12'000, "x"));
  submit(2, Purge{"other", /*as_owner=*/true});
  submit(2, Settle{{last.at("held").delivery}, Action::kRetry});
  submit(2, to("", "other", "later"));
  tell(2, Leave());
  EXPECT_THAT(drain("other"), ElementsAre("held!", "later"));
}

TEST_F(WaitingCommands, AnAckThatWasRolledBackStillComesBeforeTheClose) {
  fill("other", {"1"});
  expect(2, Get{"other", 1, 1});
  fault = StoreError::Kind::kUndone;
  settle(2, received(), Action::kAck);
  expect(2, CloseScope{1});
  pass(2s);
  EXPECT_EQ(counts("other"), Counts());
}

TEST_F(WaitingCommands, AFailedSyncLeavesTheLastCounts) {
  fill("other", Strings(1000, "x"));
  crash_and_restart();
  fill("other", {"x"});
  fault = StoreError::Kind::kUnknown;
  expect(1, to("", "other"), "storage");
  EXPECT_EQ(counts("other"), (Counts{.waiting = 1001}));
}

TEST_F(WaitingCommands, TheLastCountsIncludeTheDeadLettersOfTheLastCommit) {
  declare("q", dead_lettering_to("other", {.max_length = 0}));
  submit(1, to("", "q"));
  run_each_lane_once();
  fault = StoreError::Kind::kUnknown;
  expect(1, to("", "other"), "storage");
  EXPECT_EQ(counts("other"), (Counts{.waiting = 1}));
}

TEST_F(WaitingCommands, AnExclusiveQueueLosesTheBindingsThatItsOwnerCouldNoLongerMake) {
  expect(2, AmqpQueue{"mine", {.exclusive = true}});
  for (const char* key : {"news", "secret"}) expect(2, Bind{"amq.topic", "mine", false, key});
  expect(2, Bind{"amq.fanout", "mine"});
  expect(2, Consume{"mine", 7});
  fault = StoreError::Kind::kUndone;
  tell(2, rights({.subscribe = {"news"}, .queues = {"mine"}}));
  EXPECT_THAT(ended, ElementsAre(7));
  expect(1, to("amq.topic", "secret"));
  expect(1, to("amq.fanout", ""));
  expect(1, to("amq.topic", "news", "news"));
  expect(2, Consume{"mine", 8, 10});
  pass(1s);
  EXPECT_THAT(received(), ElementsAre("news"));
}

TEST_F(WaitingCommands, AQueueWithDelayedJobsIsNotEmpty) {
  expect(1, WorkQueue{"q", "t"});
  expect(1, ToTopic{{"t", "x"}, {.delay = 1h}});
  expect(1, DeleteQueue{.name = "q", .as_owner = true, .if_empty = true}, "conflict");
}

TEST_F(WaitingCommands, NeitherAnUnbindNorAConditionalDeleteOvertakesAPublish) {
  expect(1, Bind{"amq.direct", "other", false, "k"});
  submit(2, flood("full", 1));
  ToExchanges precious = to("amq.direct", "k", "precious");
  precious.scope = 1;
  submit(2, precious);
  submit(2, Bind{.source = "amq.direct", .destination = "other", .key = "k", .remove = true});
  const std::uint64_t deletion =
      submit(2, DeleteQueue{.name = "other", .as_owner = true, .if_empty = true});
  make_room();
  ASSERT_EQ(outcome(deletion), "conflict");
  EXPECT_THAT(drain("other"), ElementsAre("precious"));
}

TEST_F(WaitingCommands, AGetThatOvertakesWaitsOnlyForOutputRoom) {
  const std::uint64_t sent = submit(2, flood("full", 1));
  output_room = 0;
  const std::uint64_t get = submit(2, Get{"full", 1, 2});
  const std::uint64_t close = submit(2, CloseScope{2});
  pass(1s);
  pass(1s);
  EXPECT_FALSE(is_answered(close));
  output_room = SIZE_MAX;
  pass(1s);
  EXPECT_TRUE(is_answered(get));
  EXPECT_TRUE(is_answered(close));
  EXPECT_FALSE(is_answered(sent));
}

TEST_F(WaitingCommands, AGetThatOvertakesMayTakeManySteps) {
  ToExchanges old{std::vector(10'000, entry("old", {"", "other", "", 1s}))};
  old.entries.insert(old.entries.begin(), entry("first", {"", "other"}));
  old.entries.push_back(entry("new", {"", "other"}));
  expect(1, old);
  submit(2, flood("full", 1));
  pass(2s);
  submit(2, Get{"other", 1, 2});
  submit(2, Get{"other", 1, 2});
  for (int round = 0; round < 5; ++round) pass(1s);
  EXPECT_THAT(received(), ElementsAre("first", "new"));
}

TEST_F(WaitingCommands, RejectedMessagesArePublishedAFewInEachGroup) {
  for (int number = 0; number < 100; ++number) {
    const std::string name = std::to_string(number);
    declare(name, {.max_length = 0,
                   .overflow = Overflow::kRejectAndDeadLetter,
                   .dead_letter_exchange = "amq.topic"});
    expect(1, Bind{"amq.fanout", name});
  }
  const std::uint64_t sent =
      submit(2, ToExchanges{std::vector(200, entry("x", {"amq.fanout", "k"}))});
  run_each_lane_once();
  EXPECT_LT(live.size(), 10'000);
  EXPECT_EQ(outcome(sent), "ok");
  EXPECT_EQ(failures().size(), 200);
  EXPECT_EQ(live.size(), 20'000);
}

TEST_F(WaitingCommands, AnAutoDeleteQueueOutlastsTheLossOfABinding) {
  expect(2, AmqpQueue{"mine", {.exclusive = true, .auto_delete = true}});
  expect(2, Bind{"amq.topic", "mine", false, "secret"});
  expect(2, Consume{"mine", 7});
  fill("mine", {"1", "2"});
  tell(2, rights({.queues = {"mine"}}));
  EXPECT_THAT(ended, ElementsAre(7));
  EXPECT_EQ(counts("mine"), (Counts{.waiting = 1, .held = 1}));
}

}  // namespace
}  // namespace holler::engine
