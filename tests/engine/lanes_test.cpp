#include <chrono>

#include "tests/engine/exchange_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

// What the memory lane does while the durable lane waits for a commit.
class Lanes : public ExchangeFixture {
 protected:
  Lanes() {
    declare("disk", {.durable = true});
    declare("memory");
    for (const char* name : {"disk", "memory"}) expect(1, Bind{"amq.fanout", name});
  }

  // Runs client 1's command, and `meanwhile` during its commit.
  std::string during(Given durable, std::function<void()> meanwhile) {
    const std::uint64_t command_id = submit(1, std::move(durable));
    during_commit = std::move(meanwhile);
    const std::string result = outcome(command_id);
    EXPECT_FALSE(during_commit) << "it needed no commit";
    return result;
  }

  // Only the memory lane runs.
  std::string run_in_memory_lane(ClientId client, Given given) {
    const std::uint64_t command_id = submit(client, std::move(given));
    run_memory_lane();
    return answers.contains(command_id) ? code_of(command_id) : "waits";
  }

  Settle ack(const std::string& payload) { return {{last.at(payload).delivery}}; }
};

TEST_F(Lanes, QueuesInMemoryAreServedDuringACommit) {
  const auto traffic = [this] {
    EXPECT_EQ(run_in_memory_lane(2, AmqpQueue{"new", {.exclusive = true}}), "ok");
    EXPECT_EQ(run_in_memory_lane(2, Bind{"amq.direct", "new", false, "k"}), "ok");
    EXPECT_EQ(run_in_memory_lane(2, Consume{"new"}), "ok");
    EXPECT_EQ(run_in_memory_lane(3, to("amq.direct", "k", "quick")), "ok");
    ASSERT_THAT(received(), ElementsAre("quick"));
    EXPECT_EQ(run_in_memory_lane(2, ack("quick")), "ok");
    EXPECT_EQ(run_in_memory_lane(2, Leave()), "ok");
    EXPECT_EQ(run_in_memory_lane(3, Peek{"new"}), "no-queue");
    EXPECT_EQ(run_in_memory_lane(3, to("", "disk")), "waits");
  };
  EXPECT_EQ(during(to("", "disk"), traffic), "ok");
  EXPECT_EQ(counts("disk").waiting, 2);
}

TEST_F(Lanes, AMessageForBothStoresEntersMemoryOnlyWithItsCommit) {
  expect(2, Consume{.name = "memory", .no_ack = true});
  const auto others_pass = [this] {
    EXPECT_EQ(run_in_memory_lane(3, to("", "memory", "other")), "ok");
    EXPECT_THAT(received(), ElementsAre("other"));
  };
  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(during(to("amq.fanout", "", "refused"), others_pass), "storage");
  EXPECT_THAT(received(), IsEmpty());
  EXPECT_EQ(during(to("amq.fanout", "", "both"), others_pass), "ok");
  EXPECT_THAT(received(), ElementsAre("both"));
}

TEST_F(Lanes, OneClientsCommandsKeepTheirOrder) {
  const auto behind = [this] {
    EXPECT_EQ(run_in_memory_lane(1, to("", "memory", "2")), "waits");
    EXPECT_EQ(run_in_memory_lane(1, Get{.name = "memory", .no_ack = true}), "waits");
    EXPECT_EQ(run_in_memory_lane(1, to("amq.fanout", "", "3")), "waits");
    EXPECT_EQ(run_in_memory_lane(1, to("", "memory", "4")), "waits");
  };
  EXPECT_EQ(during(to("amq.fanout", "", "1"), behind), "ok");
  EXPECT_THAT(received(), ElementsAre("1"));
  EXPECT_THAT(drain("memory"), ElementsAre("2", "3", "4"));
}

TEST_F(Lanes, RoomAndLimitsCountCopiesThatWaitForACommit) {
  declare("short", {.max_length = 1, .overflow = Overflow::kReject});
  expect(1, Bind{"amq.fanout", "short"});
  const auto no_room = [this] {
    EXPECT_EQ(run_in_memory_lane(2, to("", "short")), "ok");
    EXPECT_THAT(failures(), ElementsAre(0));
    EXPECT_EQ(run_in_memory_lane(2, to("", "memory", std::string(2'500'000, 'x'))), "waits");
  };
  EXPECT_EQ(during(to("amq.fanout", "", std::string(2'500'000, 'x')), no_room), "ok");
  EXPECT_EQ(counts("short").waiting, 1);
}

TEST_F(Lanes, AQueueInMemoryMayBeDeletedWhileItsCopyWaits) {
  EXPECT_EQ(during(to("amq.fanout", ""),
                   [this] { EXPECT_EQ(run_in_memory_lane(2, DeleteQueue{"memory"}), "ok"); }),
            "ok");
  EXPECT_EQ(counts("disk").waiting, 1);
}

TEST_F(Lanes, NothingRestsOnARemovalThatMayBeRolledBack) {
  std::array<std::uint64_t, 2> command_ids{};
  const auto wait = [&] {
    command_ids = {submit(2, to("amq.fanout", "", "kept")), submit(3, AmqpQueue{"disk"})};
    EXPECT_EQ(run_in_memory_lane(4, Peek{"disk"}), "waits");
    for (const auto command_id : command_ids) EXPECT_FALSE(answers.contains(command_id));
  };
  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(during(DeleteQueue{"disk"}, wait), "storage");
  EXPECT_EQ(outcome(command_ids[0]), "ok");
  EXPECT_EQ(outcome(command_ids[1]), "conflict");
  EXPECT_THAT(drain("disk"), ElementsAre("kept"));
}

TEST_F(Lanes, AChangeToTheCatalogHoldsUpOnlyWhatItConcerns) {
  expect(1, Bind{"amq.topic", "disk", false, "lost.#"});
  expect(1, Bind{"amq.topic", "memory", false, "#"});
  expect(1, Bind{"amq.direct", "memory", false, "k"});
  const auto others_go_on = [this] {
    EXPECT_EQ(run_in_memory_lane(2, to("", "memory")), "ok");
    EXPECT_EQ(run_in_memory_lane(2, to("", "nowhere")), "ok");
    EXPECT_EQ(run_in_memory_lane(2, to("amq.direct", "k")), "ok");
    EXPECT_EQ(run_in_memory_lane(2, ToTopic{{"other", "x"}}), "ok");
    EXPECT_EQ(run_in_memory_lane(2, AmqpQueue{"mine", {.exclusive = true}}), "ok");
    EXPECT_EQ(run_in_memory_lane(2, Bind{"amq.direct", "mine", false, "k"}), "ok");
    EXPECT_EQ(run_in_memory_lane(2, Peek{"nowhere"}), "no-queue");
    EXPECT_EQ(run_in_memory_lane(3, to("", "disk", "by name")), "waits");
    EXPECT_EQ(run_in_memory_lane(4, ToTopic{{"lost.a", "by pattern"}}), "waits");
  };
  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(during(DeleteQueue{"disk"}, others_go_on), "storage");
  EXPECT_THAT(drain("disk"), ElementsAre("by name", "by pattern"));

  const auto only_its_name_waits = [this] {
    EXPECT_EQ(run_in_memory_lane(5, AmqpQueue{"another"}), "ok");
    EXPECT_EQ(run_in_memory_lane(5, AmqpQueue{"new"}), "waits");
  };
  EXPECT_EQ(during(AmqpQueue{"new", {.durable = true}}, only_its_name_waits), "ok");
  EXPECT_EQ(outcome(last_command_id), "conflict");
}

TEST_F(Lanes, AnExchangeThatGoesWithADurableQueueComesBackWithIt) {
  for (const bool is_shared_with_memory : {false, true}) {
    expect(1, DeclareExchange{
                  "x", {ExchangeSpec::Kind::kFanout, /*durable=*/false, /*auto_delete=*/true}});
    expect(1, Bind{"x", "disk"});
    expect(1, Bind{"amq.topic", "x", /*to_exchange=*/true, "t"});
    if (is_shared_with_memory) expect(1, Bind{"x", "memory"});
    const auto shards_still_pass_it_on = [&] {
      if (is_shared_with_memory) {
        EXPECT_EQ(run_in_memory_lane(2, DeleteQueue{"memory"}), "ok");
      }
      run_memory_lane();
      EXPECT_EQ(patterns["t"], 1);
      EXPECT_EQ(run_in_memory_lane(3, ToTopic{{"t", "kept"}}), "waits");
    };
    fault = StoreError::Kind::kUndone;
    EXPECT_EQ(during(DeleteQueue{"disk"}, shards_still_pass_it_on), "storage");
    EXPECT_EQ(patterns["t"], 1);
    EXPECT_THAT(drain("disk"), ElementsAre("kept"));
  }
}

TEST_F(Lanes, ARollbackGivesNoBindingToANewQueueOfTheSameName) {
  expect(1, DeclareExchange{"e", {ExchangeSpec::Kind::kFanout, /*durable=*/true}});
  expect(1, Bind{"e", "memory"});
  const auto replace = [this] {
    EXPECT_EQ(run_in_memory_lane(2, DeleteQueue{"memory"}), "ok");
    EXPECT_EQ(run_in_memory_lane(2, AmqpQueue{"memory"}), "waits");
  };
  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(during(DeleteExchange{"e"}, replace), "storage");
  expect(1, to("e", ""));
  EXPECT_EQ(counts("memory"), Counts());
}

TEST_F(Lanes, ABindingThatIsRolledBackKeepsNothingFromTheAlternate) {
  expect(1, DeclareExchange{"other", {ExchangeSpec::Kind::kFanout}});
  expect(1, Bind{"other", "memory"});
  expect(1, DeclareExchange{"e", {.durable = true, .alternate = "other"}});
  fault = StoreError::Kind::kUndone;
  const auto publish = [this] { EXPECT_EQ(run_in_memory_lane(2, to("e", "k", "kept")), "waits"); };
  EXPECT_EQ(during(Bind{"e", "amq.direct", /*to_exchange=*/true, "k"}, publish), "storage");
  EXPECT_THAT(drain("memory"), ElementsAre("kept"));
}

TEST_F(Lanes, AMessageForATopicWaitsForARemovalOnItsRoute) {
  expect(1, DeclareExchange{"e", {ExchangeSpec::Kind::kFanout, /*durable=*/true}});
  expect(1, Bind{"amq.topic", "e", /*to_exchange=*/true, "t"});
  expect(1, Bind{"e", "memory"});
  const auto publish = [this] {
    EXPECT_EQ(run_in_memory_lane(2, ToTopic{{"t", "routed"}}), "waits");
  };

  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(during(DeleteExchange{"e"}, publish), "storage");
  EXPECT_EQ(outcome(last_command_id), "ok");
  EXPECT_THAT(drain("memory"), ElementsAre("routed"));

  EXPECT_EQ(during(DeleteExchange{"e"}, publish), "ok");
  EXPECT_EQ(outcome(last_command_id), "ok");
  EXPECT_THAT(drain("memory"), IsEmpty());
}

TEST_F(Lanes, ABindingThatIsRolledBackKeepsNoMessageForATopicFromTheAlternate) {
  expect(1, DeclareExchange{"other", {ExchangeSpec::Kind::kFanout}});
  expect(1, Bind{"other", "memory"});
  expect(1, DeclareExchange{"e", {.durable = true, .alternate = "other"}});
  expect(1, Bind{"amq.topic", "e", /*to_exchange=*/true, "t"});
  const auto publish = [this] {
    EXPECT_EQ(run_in_memory_lane(2, ToTopic{{"t", "kept"}}), "waits");
  };
  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(during(Bind{"e", "disk", /*to_exchange=*/false, "t"}, publish), "storage");
  EXPECT_THAT(drain("memory"), ElementsAre("kept"));
}

TEST_F(Lanes, ARollbackRestoresNoBindingThatNewRightsForbid) {
  expect(1, DeclareExchange{"e", {ExchangeSpec::Kind::kFanout, /*durable=*/true}});
  expect(2, AmqpQueue{"mine", {.exclusive = true}});
  expect(2, Bind{"e", "mine"});
  const auto revoke = [this] {
    const auto user = std::make_shared<core::User>(core::User{"owner", "", {.queues = {"mine"}}});
    EXPECT_EQ(run_in_memory_lane(2, UpdateRights{user}), "ok");
  };
  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(during(DeleteExchange{"e"}, revoke), "storage");
  expect(1, to("e", "", "secret"));
  EXPECT_EQ(counts("mine"), Counts());
}

TEST_F(Lanes, ADeadLetterLeavesMemoryOnlyOnceTheDiskHasIt) {
  declare("source", dead_lettering_to("disk"));
  fill("source", {"dead"});
  expect(2, Get{"source"});
  fault = StoreError::Kind::kUndone;
  settle(2, received(), Action::kDeadLetter);
  EXPECT_EQ(counts("source"), (Counts{.held = 1}));
  pass(2s);
  EXPECT_EQ(counts("source"), Counts());
  EXPECT_THAT(drain("disk"), ElementsAre("dead"));
}

TEST_F(Lanes, ATemporaryQueueOutlastsItsOwnerUntilItsDeadLettersAreStored) {
  expect(2, AmqpQueue{"mine", dead_lettering_to("disk", {.exclusive = true})});
  fill("mine", {"dead"});
  expect(2, Get{"mine"});
  received();
  submit(2, Settle{{last.at("dead").delivery}, Action::kDeadLetter});
  tell(2, Leave());
  pass(100ms);
  expect(1, Peek{"mine"}, "no-queue");
  EXPECT_THAT(drain("disk"), ElementsAre("dead"));
}

TEST_F(Lanes, AnAckThatWaitsBehindACommitMissesNoDeadline) {
  expect(1, WorkQueue{.name = "timed", .pattern = "t", .deadline = 1s, .memory = true});
  fill("timed", {"job"});
  expect(1, Consume{"timed"});
  received();
  std::uint64_t acked = 0;
  const auto slow = [&] {
    acked = submit(1, SettleOne{last.at("job").delivery});
    now += 5s;
    run_memory_lane();
  };
  EXPECT_EQ(during(to("", "disk"), slow), "ok");
  EXPECT_EQ(outcome(acked), "ok");
  EXPECT_EQ(counts("timed"), Counts());
}

TEST_F(Lanes, ADurableJobThatWasOvertakenAndNeverSentCostsNoAttempt) {
  expect(2, Consume{"disk", 1});
  expect(2, Consume{"memory", 2});
  const auto overtake_and_leave = [this] {
    EXPECT_EQ(run_in_memory_lane(3, to("", "memory", "quick")), "ok");
    ASSERT_THAT(received(), ElementsAre("quick"));
    LastSent last_sent;
    last.at("quick").mark_sent(last_sent);
    engine->submit({2, 0, Leave{.last_sent = last_sent}});
  };
  EXPECT_EQ(during(to("", "disk", "slow"), overtake_and_leave), "ok");
  received();
  EXPECT_THAT(drain("disk"), ElementsAre("slow"));
  EXPECT_THAT(drain("memory"), ElementsAre("quick!"));
}

TEST_F(Lanes, AClientThatLeavesWhileItsQueueIsBeingDeletedIsNotLeftHoldingItsJob) {
  fill("disk", {"held"});
  expect(2, Get{"disk"});
  received();
  fault = StoreError::Kind::kUndone;
  EXPECT_EQ(
      during(DeleteQueue{"disk"}, [this] { EXPECT_EQ(run_in_memory_lane(2, Leave()), "waits"); }),
      "storage");
  EXPECT_EQ(counts("disk"), (Counts{.waiting = 1}));
}

TEST_F(Lanes, AListingThatMayBeStaleHasTheCountsOfTheLastCommit) {
  fill("disk", {"1", "2"});
  const auto list = [this] {
    EXPECT_EQ(run_in_memory_lane(2, ListQueues{.may_be_stale = true}), "waits");
    now += 250ms;
    run_memory_lane();
    ASSERT_TRUE(answers.contains(last_command_id));
    EXPECT_EQ(answer().results->queues.at(0).counts, (Counts{.waiting = 2}));
    EXPECT_EQ(run_in_memory_lane(2, to("", "memory")), "ok");
  };
  EXPECT_EQ(during(to("", "disk"), list), "ok");
}

TEST_F(Lanes, OneReadOfTheCountsServesAllListingsThatMayBeStale) {
  fill("disk", {"1", "2"});
  const auto store_calls_for = [this](ClientId clients) {
    const std::size_t before = job_store_calls;
    answers.clear();
    for (ClientId client = 1; client <= clients; ++client) {
      submit(client, ListQueues{.may_be_stale = true});
    }
    run_until_idle();
    EXPECT_EQ(answers.size(), clients);
    for (const auto& [id, each] : answers) EXPECT_EQ(each.results->queues.at(0).counts.waiting, 2);
    return job_store_calls - before;
  };
  const std::size_t for_one = store_calls_for(1);
  EXPECT_EQ(store_calls_for(10), for_one);
}

TEST_F(Lanes, ACommitIsBoundedByItsCopies) {
  for (int number = 0; number < 1000; ++number) submit(1, WorkQueue{std::to_string(number), "t"});
  run_until_idle();
  const std::uint64_t commits = engine->status().commits;
  expect(1, ToExchanges{std::vector(200, entry("x", {"amq.topic", "t"}))});
  EXPECT_GE(engine->status().commits, commits + 3);
  EXPECT_EQ(counts("999").waiting, 200);
}

TEST_F(Lanes, IdsDoNotTakeTheRoomOfJobs) {
  expect(1, WorkQueue{.name = "fleeting", .pattern = "t", .memory = true});
  expect(2, Consume{.name = "fleeting", .no_ack = true});
  const auto publish = [this](int id) {
    engine->submit({2, 0, JobsWritten{core::kMiB}});
    return run(1, ToTopic{{"t", "x"}, {.id = std::string(200, 'x') + std::to_string(id)}});
  };
  int id = 0;
  while (publish(id) == "ok") ASSERT_LT(++id, 100'000);
  EXPECT_EQ(publish(id), "limit");
  EXPECT_EQ(publish(0), "ok");
  EXPECT_EQ(deliveries.size(), id) << "the first is still remembered";
  expect(1, to("", "memory", std::string(2'900'000, 'x')));
  pass(11min);
  pass(1s);
  EXPECT_EQ(publish(id), "ok");
}

}  // namespace
}  // namespace holler::engine
