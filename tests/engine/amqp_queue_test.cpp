#include <list>
#include <random>
#include <set>

#include "broker/engine/api/limits.h"
#include "tests/engine/exchange_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

class AmqpQueueTest : public ExchangeFixture {
 protected:
  static Consume consumer(std::string queue, core::Tag tag, ScopeId scope,
                          std::uint64_t prefetch = kMaxHeldPerClient) {
    return {std::move(queue), tag, prefetch, scope};
  }
  bool exists(std::string queue) { return run(1, Peek{std::move(queue)}) == "ok"; }
  const std::vector<Death>& deaths_of(const std::string& payload) {
    return last.at(payload).message.envelope()->deaths;
  }
};

TEST_F(AmqpQueueTest, ARepeatMustAskForTheSame) {
  declare("q", {.message_ttl = 5s});
  fill("q", {"1", "2", "3"});
  expect(2, consumer("q", 1, 1, 1));
  declare("q", {.message_ttl = 5s});
  EXPECT_EQ(answer().count, 2);
  EXPECT_EQ(answer().consumers, 1);
  expect(1, AmqpQueue{"q"}, "conflict");
  expect(1, AmqpQueue{"q", {.durable = true, .message_ttl = 5s}}, "conflict");
  expect(1, AmqpQueue{"q", {.exclusive = true, .message_ttl = 5s}}, "locked");
  expect(1, AmqpQueue{.name = "r", .passive = true}, "no-queue");
  expect(1, AmqpQueue{"r", {.delivery_limit = UINT32_MAX}}, "syntax");
  EXPECT_FALSE(exists("q.dead"));
}

TEST_F(AmqpQueueTest, EitherKindOfQueueServesEitherKindOfClient) {
  expect(1, WorkQueue{.name = "made", .pattern = "t", .ttl = 1h});
  declare("made");
  declare("made", {.durable = true, .message_ttl = 1h});
  expect(1, AmqpQueue{"made", {.message_ttl = 2h}}, "conflict");
  expect(1, AmqpQueue{"made", {.max_length = 2}}, "conflict");
  expect(1, ToExchanges{{entry("brief", {"", "made", "", 1s})}});
  pass(1s);
  EXPECT_THAT(drain("made.dead"), ElementsAre("brief"));

  declare("plain");
  expect(1, WorkQueue{"plain", "t"});
  expect(1, ToTopic{{"t", "1"}});
  expect(2, Consume{"plain"});
  EXPECT_THAT(received(), ElementsAre("1"));
  pass(50min);
  expect(2, SettleOne{last["1"].delivery, Action::kRetry});
  EXPECT_THAT(received(), ElementsAre("1!"));
  EXPECT_THAT(drain("made"), ElementsAre("1"));
  expect(1, Redrive{"plain"}, "conflict");
  expect(1, DeleteQueue{"plain"});
  declare("taken.dead");
  expect(1, WorkQueue{"taken", "t"}, "conflict");
}

TEST_F(AmqpQueueTest, AnExclusiveQueueIsLockedToOthersAndGoesWithItsOwner) {
  declare("q", {.durable = true, .exclusive = true});
  for (const Given& command :
       std::vector<Given>{AmqpQueue{.name = "q", .passive = true}, Consume{"q"}, Get{"q"},
                          Purge{"q", true}, DeleteQueue{"q", /*as_owner=*/true, /*if_exists=*/true},
                          Bind{"amq.direct", "q"}, WorkQueue{"q", "t"}}) {
    expect(2, command, "locked");
  }
  expect(2, to("", "q"));
  expect(1, Leave());
  EXPECT_FALSE(exists("q"));
}

TEST_F(AmqpQueueTest, AnExclusiveConsumerIsAlone) {
  declare("q");
  expect(2, Consume{"q", 1});
  expect(3, Consume{.name = "q", .exclusive = true}, "denied");
  expect(2, Cancel{"q", 1});
  expect(3, Consume{.name = "q", .exclusive = true});
  expect(2, Consume{"q", 1}, "denied");
}

TEST_F(AmqpQueueTest, AutoDeleteWaitsForTheLastConsumerAndOutlastsARollback) {
  declare("q", {.durable = true, .auto_delete = true});
  expect(2, consumer("q", 1, 1));
  expect(3, consumer("q", 1, 1));
  expect(2, Leave());
  EXPECT_TRUE(exists("q"));
  fault = StoreError::Kind::kUndone;
  expect(3, CloseScope{1});
  pass(1s);
  EXPECT_FALSE(exists("q"));
}

TEST_F(AmqpQueueTest, AnUnusedQueueExpires) {
  declare("q", {.expires = 10s});
  pass(9s);
  drain("q");
  pass(9s);
  expect(2, Consume{"q"});
  pass(1min);
  expect(2, Cancel{"q"});
  pass(10s - 1ms);
  fill("q", {"is no use"});
  EXPECT_TRUE(exists("q"));
  pass(1ms);
  EXPECT_FALSE(exists("q"));
}

TEST_F(AmqpQueueTest, PurgeAndDeleteCountWhatWaits) {
  declare("q");
  fill("q", Strings(6000, "x"));
  expect(2, Get{"q"});
  EXPECT_EQ(deliveries.at(0).second.remaining, 5999);
  const std::uint64_t purge = submit(1, Purge{"q", true});
  submit(1, to("", "q"));
  declare("q");
  EXPECT_EQ(answer().count, 1);
  EXPECT_EQ(answers.at(purge).count, 5999);
  expect(1, DeleteQueue{.name = "q", .as_owner = true, .if_empty = true}, "conflict");
  expect(2, consumer("q", 7, 1, 1));
  fill("q", {"1", "2"});
  expect(1, DeleteQueue{.name = "q", .as_owner = true, .if_unused = true}, "conflict");
  expect(1, DeleteQueue{"q", /*as_owner=*/true, /*if_exists=*/true});
  EXPECT_EQ(answer().count, 2);
  EXPECT_THAT(ended, ElementsAre(7));
  expect(1, DeleteQueue{"q", /*as_owner=*/true, /*if_exists=*/true});
}

TEST_F(AmqpQueueTest, AJobThatMayHaveBeenSeenIsARepeat) {
  declare("q", {.durable = true});
  fill("q", {"1", "2", "3", "4"});
  expect(2, consumer("q", 1, 1, 2));
  EXPECT_THAT(received(), ElementsAre("1", "2"));
  expect(2, CloseScope{1, sent(last["1"].delivery)});
  expect(2, consumer("q", 2, 2, 2));
  EXPECT_THAT(received(), ElementsAre("1!", "2"));
  expect(2, Leave{/*orderly=*/true, sent(last["2"].delivery)});
  expect(3, consumer("q", 1, 1, 3));
  EXPECT_THAT(received(), ElementsAre("1!", "2!", "3"));
  crash_and_restart();
  EXPECT_THAT(drain("q"), ElementsAre("1!", "2!", "3!", "4"));
}

TEST_F(AmqpQueueTest, PrefetchCanChangeAndBeShared) {
  declare("a");
  declare("b");
  fill("a", {"a1", "a2", "a3", "a4", "a5"});
  fill("b", {"b1", "b2", "b3"});
  expect(2, consumer("a", 1, 1, 1));
  expect(2, SetPrefetch{1, 2});
  EXPECT_THAT(received(), ElementsAre("a1", "a2"));
  expect(2, Get{"a", 9, 1});
  expect(2, SetPrefetch{1, 3, /*shared=*/true});
  expect(2, consumer("b", 2, 1));
  EXPECT_THAT(received(), ElementsAre("a3", "b1"));
  settle(2, {"a3"}, Action::kAck);
  EXPECT_THAT(received(), IsEmpty());
  settle(2, {"b1"}, Action::kAck);
  EXPECT_THAT(received(), ElementsAre("b2"));
  expect(2, SetPrefetch{1, 0, true});
  EXPECT_THAT(received(), ElementsAre("b3"));
  expect(2, SetPrefetch{1, 0});
  EXPECT_THAT(received(), ElementsAre("a4", "a5"));
}

TEST_F(AmqpQueueTest, AnAckThatIsRolledBackIsTriedAgain) {
  declare("q", {.durable = true});
  fill("q", {"1", "2"});
  expect(2, consumer("q", 1, 1, 1));
  received();
  fault = StoreError::Kind::kUndone;
  settle(2, {"1"}, Action::kAck);
  pass(1s);
  EXPECT_THAT(received(), ElementsAre("2"));
  EXPECT_EQ(counts("q"), (Counts{.held = 1}));
}

TEST_F(AmqpQueueTest, ANoAckConsumerIsSparedTheDiskUntilItFallsBehind) {
  declare("q", {.durable = true});
  expect(2, Consume{.name = "q", .no_ack = true});
  const std::uint64_t commits = engine->status().commits;
  fill("q", {"1", "2"});
  EXPECT_THAT(received(), ElementsAre("1", "2"));
  EXPECT_TRUE(last["1"].finished);
  EXPECT_EQ(engine->status().commits, commits);

  expect(1, flood("q"));
  EXPECT_LT(deliveries.size(), 30);
  for (int round = 0; round < 10; ++round) expect(2, JobsWritten{core::kMiB});
  const Strings all = received();
  ASSERT_EQ(all.size(), 100);
  for (std::size_t at = 0; at < all.size(); ++at) EXPECT_EQ(std::stoul(all[at]), at);
  EXPECT_EQ(counts("q"), Counts());
}

TEST_F(AmqpQueueTest, AMessageIsDelayedByExpiringIntoAnotherQueue) {
  declare("work", {.durable = true});
  declare("wait", dead_lettering_to("work", {.durable = true, .message_ttl = 10s}));
  expect(1, ToExchanges{
                {entry("soon", {"", "wait", "props", 2s}), entry("late", {"", "wait", "", 1h})}});
  const Time sent = now;
  crash_and_restart();
  expect(2, consumer("work", 1, 1));
  pass(sent + 2s - 1ms - now);
  EXPECT_THAT(received(), IsEmpty());
  pass(1ms);
  ASSERT_THAT(received(), ElementsAre("soon"));
  EXPECT_EQ(*last["soon"].message.envelope(),
            (Envelope{"",
                      "work",
                      "props",
                      std::nullopt,
                      0,
                      {{"wait", Reason::kExpired, 1, true, now, "", "wait", 2s}}}));
  pass(8s);
  EXPECT_THAT(received(), ElementsAre("late"));
  EXPECT_EQ(counts("wait"), Counts());
}

TEST_F(AmqpQueueTest, ATtlOfZeroIsNowOrNever) {
  declare("q", {.message_ttl = 0s});
  submit(1, to("", "q", "never"));
  expect(2, consumer("q", 1, 1, 1));
  fill("q", {"now", "no room"});
  EXPECT_THAT(received(), ElementsAre("now"));
  EXPECT_EQ(counts("q"), (Counts{.held = 1}));
}

TEST_F(AmqpQueueTest, DeathsAreCountedAndOnlyACycleWithARejectionGoesOn) {
  declare("work", dead_lettering_to("wait"));
  declare("wait", dead_lettering_to("work", {.message_ttl = 1s}));
  fill("work", {"1"});
  expect(2, consumer("work", 1, 1));
  for (int round = 0; round < 3; ++round) {
    ASSERT_THAT(received(), ElementsAre("1"));
    settle(2, {"1"}, Action::kDeadLetter);
    pass(1s);
  }
  ASSERT_THAT(received(), ElementsAre("1"));
  using testing::_;
  EXPECT_THAT(deaths_of("1"),
              ElementsAre(FieldsAre("wait", Reason::kExpired, 3, false, now - 2s, "", "wait", _),
                          FieldsAre("work", Reason::kRejected, 3, true, now - 3s, "", "work", _)));

  declare("a", dead_lettering_to("b", {.message_ttl = 1s}));
  declare("b", dead_lettering_to("a", {.message_ttl = 1s}));
  fill("a", {"2"});
  pass(1s);
  EXPECT_EQ(counts("b").waiting, 1);
  pass(1s);
  EXPECT_EQ(counts("a").waiting + counts("b").waiting, 0);
}

TEST_F(AmqpQueueTest, ADeliveryLimitEndsTheRepeats) {
  declare("dead");
  declare("q", dead_lettering_to("dead", {.delivery_limit = 1}));
  fill("q", {"1", "2"});
  expect(2, consumer("q", 1, 1));
  received();
  settle(2, {"1", "2"}, Action::kRetry);
  EXPECT_THAT(received(), ElementsAre("1!", "2!"));
  settle(2, {"1"}, Action::kRetry);
  expect(2, Leave{true, sent(last["2"].delivery)});
  ASSERT_THAT(drain("dead"), ElementsAre("1", "2"));
  EXPECT_EQ(deaths_of("2").at(0).reason, Reason::kOutOfAttempts);
}

TEST_F(AmqpQueueTest, BytesAreLimitedAcrossARestart) {
  declare("dead", {.durable = true});
  declare("q", dead_lettering_to("dead", {.durable = true, .max_bytes = 6}));
  fill("q", {"aaa", "bb", "c"});
  crash_and_restart();
  expect(2, Get{"q"});
  fill("q", {"ddd", "e"});
  EXPECT_THAT(drain("q"), ElementsAre("aaa", "c", "ddd", "e"));
  ASSERT_THAT(drain("dead"), ElementsAre("bb"));
  EXPECT_EQ(deaths_of("bb").at(0).reason, Reason::kOverflow);
}

TEST_F(AmqpQueueTest, ARejectedPublishEntersNoQueue) {
  declare("dead");
  declare("free");
  declare("q",
          dead_lettering_to("dead", {.max_length = 1, .overflow = Overflow::kRejectAndDeadLetter}));
  for (const char* name : {"free", "q"}) expect(1, Bind{"amq.fanout", name});
  expect(2, consumer("q", 1, 1, 1));
  ToExchanges command;
  for (const char* payload : {"1", "2", "3"}) {
    command.entries.push_back(entry(payload, {"amq.fanout"}));
  }
  expect(1, command);
  EXPECT_THAT(failures(), ElementsAre(2));
  EXPECT_THAT(received(), ElementsAre("1"));
  EXPECT_THAT(drain("q"), ElementsAre("2"));
  EXPECT_THAT(drain("free"), ElementsAre("1", "2"));
  EXPECT_THAT(drain("dead"), ElementsAre("3"));
}

TEST_F(AmqpQueueTest, ASenderWaitsForRoomAndCanStillSettle) {
  declare("q");
  expect(1, consumer("q", 1, 1, 5));
  const std::uint64_t sent = submit(1, flood("q"));
  const std::uint64_t behind = submit(1, Barrier());
  pass(1min);
  EXPECT_THAT(blocked[1], testing::HasSubstr("memory"));
  EXPECT_FALSE(answers.contains(sent) || answers.contains(behind));

  Strings all;
  for (Strings some = received(); !some.empty(); some = received()) {
    all.insert(all.end(), some.begin(), some.end());
    engine->submit({1, 0, JobsWritten{core::kMiB}});
    settle(1, some, Action::kAck);
    pass(20ms);
  }
  EXPECT_EQ(blocked[1], "");
  EXPECT_EQ(outcome(sent), "ok");
  EXPECT_EQ(answers.at(sent).count, 100);
  EXPECT_EQ(outcome(behind), "ok");
  ASSERT_EQ(all.size(), 100);
  for (std::size_t at = 0; at < all.size(); ++at) EXPECT_EQ(std::stoul(all[at]), at);
}

TEST_F(AmqpQueueTest, AWaitForMemoryOutlastsAFailedCommitButNotItsClient) {
  declare("lasting", {.durable = true});
  declare("q");
  const std::uint64_t left = submit(2, flood("q"));
  fault = StoreError::Kind::kUndone;
  expect(1, to("", "lasting"), "storage");
  pass(1s);
  EXPECT_FALSE(is_answered(left));

  expect(2, Leave());
  EXPECT_EQ(outcome(left), "storage");
  EXPECT_GT(counts("q").waiting, 50);
  expect(1, to("", "q", std::string(3 * core::kMiB, 'x')), "too-long");
}

TEST_F(AmqpQueueTest, DeadLettersWaitForRoomAndLeaveAFullStore) {
  declare("work");
  declare("wait", dead_lettering_to("work", {.message_ttl = 5s}));
  declare("lasting", dead_lettering_to("work", {.durable = true, .message_ttl = 1s}));
  submit(2, flood("wait"));
  expect(2, Leave());
  const std::uint64_t stored = counts("wait").waiting;
  fill("lasting", {std::string(500'000, 'x')});
  pass(5s);
  EXPECT_EQ(counts("work").waiting, stored);
  EXPECT_EQ(counts("lasting").delayed, 1);
  expect(1, Purge{"work", true});
  pass(1s);
  EXPECT_EQ(counts("work").waiting, 1);
  EXPECT_EQ(counts("lasting"), Counts());
}

TEST_F(AmqpQueueTest, WhatExpiresIntoATwinStaysThere) {
  expect(1, WorkQueue{.name = "work", .pattern = "work"});
  expect(1, ToExchanges{{entry("late", {.key = "work", .expiration = 1s})}});
  pass(2s);
  pass(2s);
  crash_and_restart();
  EXPECT_THAT(drain("work.dead"), ElementsAre("late"));
}

TEST_F(AmqpQueueTest, FullQueuesThatDeadLetterToEachOtherComeToAnEnd) {
  // A copy for each order in which they could reject it would be over a billion.
  for (int number = 0; number < 12; ++number) {
    declare(std::to_string(number), {.max_length = 0,
                                     .overflow = Overflow::kRejectAndDeadLetter,
                                     .dead_letter_exchange = "amq.fanout"});
    expect(1, Bind{"amq.fanout", std::to_string(number)});
  }
  expect(1, to("amq.fanout", "", std::string(100'000, 'x')));
  EXPECT_THAT(failures(), ElementsAre(0));

  declare("last");
  expect(1, Bind{"amq.fanout", "last"});
  expect(1, to("amq.fanout", "", std::string(100'000, 'x')));
  EXPECT_THAT(failures(), ElementsAre(0));
  EXPECT_EQ(counts("last").waiting, 12) << "one from each queue that rejected it";
}

TEST_F(AmqpQueueTest, ADeadLetterThatWaitsForRoomIsRejectedOnlyOnce) {
  declare("last");
  declare("closed",
          dead_lettering_to("last", {.max_length = 0, .overflow = Overflow::kRejectAndDeadLetter}));
  expect(1, WorkQueue{.name = "full", .pattern = "full", .max = 1});
  fill("full", {"in the way"});
  for (const char* name : {"closed", "full"}) expect(1, Bind{"amq.fanout", name});
  declare("q", {.message_ttl = 1s, .dead_letter_exchange = "amq.fanout"});
  fill("q", {"dead"});
  for (int second = 0; second < 4; ++second) pass(1s);
  EXPECT_THAT(drain("full"), ElementsAre("in the way"));
  pass(1s);
  EXPECT_THAT(drain("full"), ElementsAre("dead"));
  EXPECT_THAT(drain("last"), ElementsAre("dead"));
}

TEST_F(AmqpQueueTest, TwoNamesThatAreShownAlikeDoNotShareAQueue) {
  declare("a b");
  expect(1, AmqpQueue{"a%20b"}, "conflict");
  declare("c%20d");
  expect(1, AmqpQueue{"c d"}, "conflict");
  declare("a b");
}

// A list in the order of delivery, with one consumer that has a prefetch of 2.
// NOLINTNEXTLINE(misc-multiple-inheritance): how GoogleTest gives a fixture parameters.
class AmqpQueueModel : public AmqpQueueTest, public testing::WithParamInterface<int> {
 protected:
  static constexpr std::size_t kLongest = 5;
  static constexpr std::size_t kMostBytes = 40;
  static constexpr Duration kLife = 900ms;

  struct Entry {
    std::string payload;
    int priority;
    Time expiry;
    int deliveries = 0;
    bool held = false;
  };
  using Entries = std::list<Entry>;

  Entries::iterator head() { return std::ranges::find(entries, false, &Entry::held); }
  Entries::iterator die(Entries::iterator entry, Reason reason) {
    expected_dead[entry->payload] = reason;
    return entries.erase(entry);
  }
  Entries::iterator put_back(Entries::iterator entry) {
    entry->held = false;
    return entry->deliveries == 3 ? die(entry, Reason::kOutOfAttempts) : std::next(entry);
  }
  bool is_too_long() const {
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (const Entry& entry : entries) {
      count += entry.held ? 0 : 1;
      bytes += entry.held ? 0 : entry.payload.size();
    }
    return count > kLongest || bytes > kMostBytes;
  }

  // What the queue does by itself. Returns what it hands out.
  Strings come_to_rest() {
    Strings dealt;
    for (auto next = head(); next != entries.end(); next = head()) {
      if (next->expiry <= now) {
        die(next, Reason::kExpired);
      } else if (scope != 0 && std::ranges::count(entries, true, &Entry::held) < 2) {
        next->held = true;
        dealt.push_back(next->payload + (++next->deliveries > 1 ? "!" : ""));
      } else if (is_too_long()) {
        die(next, Reason::kOverflow);
      } else {
        break;
      }
    }
    return dealt;
  }

  void send(int step) {
    Envelope envelope{.key = "q", .priority = static_cast<std::uint8_t>(random() % 4)};
    if (random() % 2 == 0) envelope.expiration = 100ms * (1 + random() % 12);
    // Steps are even and lives odd, so that none ends just as a job is dealt.
    if (envelope.expiration) *envelope.expiration += 1ms;
    const Entry added{std::to_string(step) + std::string(random() % 12, '.'),
                      std::min<int>(envelope.priority, 2),
                      now + std::min(kLife + 1ms, envelope.expiration.value_or(1h))};
    entries.insert(
        std::ranges::find_if(entries,
                             [&](const Entry& other) { return other.priority < added.priority; }),
        added);
    expect(1, ToExchanges{{entry(added.payload, envelope)}});
  }

  void judge() {
    const auto entry = std::ranges::find(entries, true, &Entry::held);
    if (entry == entries.end()) return;
    const Action action =
        std::array{Action::kAck, Action::kDeadLetter, Action::kRetry, Action::kRetry}[random() % 4];
    settle(2, {entry->payload}, action);
    if (action == Action::kAck) entries.erase(entry);
    if (action == Action::kDeadLetter) die(entry, Reason::kRejected);
    if (action == Action::kRetry) put_back(entry);
  }

  void open_or_close(int step) {
    if (scope == 0) {
      scope = static_cast<ScopeId>(step + 1);
      expect(2, consumer("q", 1, scope, 2));
      return;
    }
    expect(2, CloseScope{std::exchange(scope, 0), sent(UINT64_MAX)});
    for (auto entry = entries.begin(); entry != entries.end();) {
      entry = entry->held ? put_back(entry) : std::next(entry);
    }
  }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  Entries entries;
  ScopeId scope = 0;
  std::map<std::string, Reason> expected_dead;
};

TEST_P(AmqpQueueModel, AgreesWithTheEngine) {
  declare("dead");
  declare("q", dead_lettering_to("dead", {.message_ttl = kLife + 1ms,
                                          .max_length = kLongest,
                                          .max_bytes = kMostBytes,
                                          .max_priority = 2,
                                          .delivery_limit = 2}));
  for (int step = 0; step < 800; ++step) {
    const auto choice = random() % 100;
    if (choice < 45) {
      send(step);
    } else if (choice < 78) {
      judge();
    } else if (choice < 85) {
      open_or_close(step);
    } else {
      pass(100ms * (1 + random() % 4));
    }
    ASSERT_EQ(received(), come_to_rest()) << step;
    const Counts actual = counts("q");
    ASSERT_EQ(actual.waiting + actual.held, entries.size()) << step;
  }
  std::map<std::string, Reason> dead;
  std::set<Reason> reasons;
  for (const std::string& payload : drain("dead")) {
    reasons.insert(dead[payload] = deaths_of(payload).at(0).reason);
  }
  EXPECT_EQ(dead, expected_dead);
  EXPECT_EQ(reasons.size(), 4);
}

INSTANTIATE_TEST_SUITE_P(Seeds, AmqpQueueModel, testing::Range(1, 5));

}  // namespace
}  // namespace holler::engine
