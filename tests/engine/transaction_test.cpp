#include "tests/engine/exchange_fixture.h"

namespace holler::engine {

namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class Transactions : public ExchangeFixture {
 protected:
  Transactions() {
    declare("disk", {.durable = true});
    declare("memory");
    declare("input", {.durable = true});
    fill("input", {"job"});
    expect(2, Get{"input", 1, 1});
    received();
  }

  // To a queue in each store and to a topic, with an ack.
  ToExchanges transaction() {
    return {.entries = {entry("1", {"", "disk"}), entry("2", {"", "memory"}),
                        entry("3", {"amq.topic", "news"})},
            .is_transaction = true,
            .settlements = {{{last.at("job").delivery}}}};
  }
  ToExchanges with(const ToExchanges& more) {
    ToExchanges command = transaction();
    command.entries.insert(command.entries.end(), more.entries.begin(), more.entries.end());
    return command;
  }
  void expect_nothing_done() {
    EXPECT_EQ(counts("disk"), Counts());
    EXPECT_EQ(counts("memory"), Counts());
    EXPECT_EQ(counts("input"), (Counts{.held = 1}));
    EXPECT_THAT(live, IsEmpty());
  }
};

TEST_F(Transactions, AllOfItIsOneCommit) {
  ToExchanges command = with(to("", "nowhere"));
  command.entries.back().mandatory = true;
  const std::uint64_t commits = engine->status().commits;
  expect(2, command);
  EXPECT_THAT(failures(), ElementsAre(3));
  EXPECT_EQ(engine->status().commits, commits + 1);
  EXPECT_THAT(live, ElementsAre("news"));
  EXPECT_THAT(drain("memory"), ElementsAre("2"));
  crash_and_restart();
  EXPECT_THAT(drain("disk"), ElementsAre("1"));
  EXPECT_THAT(drain("input"), IsEmpty());
}

TEST_F(Transactions, LimitsCountItsEarlierMessages) {
  declare("dead");
  declare("short",
          dead_lettering_to("dead", {.max_length = 1, .overflow = Overflow::kRejectAndDeadLetter}));
  declare("light", {.max_bytes = 1, .overflow = Overflow::kReject});
  expect(1, WorkQueue{.name = "capped", .pattern = "capped", .max = 1});
  for (const char* name : {"short", "light", "capped"}) {
    expect(2, with({{entry("a", {"", name}), entry("b", {"", name})}}), "queue-full");
    EXPECT_EQ(answer().count, 0);
    EXPECT_EQ(counts(name), Counts());
  }
  EXPECT_EQ(counts("dead"), Counts());
  expect_nothing_done();
}

TEST_F(Transactions, ADenialOrAMissingExchangeOrAFailedCommitLeavesNothing) {
  expect(2, with(to("missing", "")), "not-found");
  fault = StoreError::Kind::kUndone;
  expect(2, transaction(), "storage");
  pass(2s);
  users[2] = std::make_shared<core::User>(core::User{"u", "", {.publish = {"disk", "memory"}}});
  expect(2, transaction(), "denied");
  expect_nothing_done();
}

TEST_F(Transactions, ItWaitsWholeForRoom) {
  declare("full");
  submit(3, flood("full"));
  const std::uint64_t command_id = submit(2, with(to("", "memory", std::string(100'000, 'x'))));
  pass(2s);
  EXPECT_FALSE(is_answered(command_id));
  expect_nothing_done();
  expect(1, Purge{"full"});
  pass(1s);
  EXPECT_EQ(outcome(command_id), "ok");
  EXPECT_EQ(counts("memory").waiting, 2);
  EXPECT_EQ(counts("input"), Counts());
}

TEST_F(Transactions, AJobPastItsDeadlineCannotBePartOfOne) {
  expect(1, WorkQueue{.name = "timed", .pattern = "timed", .deadline = 1s});
  fill("timed", {"late"});
  expect(2, Get{"timed", 1, 1});
  received();
  pass(2s);
  ToExchanges command = transaction();
  command.settlements.push_back({{last.at("late").delivery}});
  expect(2, command, "no-job");
  expect_nothing_done();
}

TEST_F(Transactions, ItMayUseTheRoomThatItsAcksFree) {
  declare("full");
  const std::uint64_t parked = submit(3, flood("full", 1));
  const std::string body(50'000, ' ');
  const auto forward = [&](core::ClientId client, const std::string& result) {
    expect(client, Get{"full", 1, 2});
    const Strings got = received();
    return submit(client, ToExchanges{.entries = {entry(result, {"", "memory"})},
                                      .scope = 2,
                                      .is_transaction = true,
                                      .settlements = {{{last.at(got.at(0)).delivery}}}});
  };
  for (core::ClientId round = 0; round < 40; ++round) {
    const std::uint64_t command_id = forward(3 + (round % 2), body);
    ASSERT_TRUE(is_answered(command_id));
    EXPECT_EQ(outcome(command_id), "ok");
  }
  EXPECT_FALSE(is_answered(forward(4, std::string(core::kMiB, ' '))));
  EXPECT_FALSE(is_answered(parked));
}

}  // namespace
}  // namespace holler::engine
