#include <set>

#include "tests/engine/exchange_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class OutputBudgetTest : public ExchangeFixture {
 protected:
  void allow_one_item() {
    output_room = 1;
    pass(5ms);
  }
};

TEST_F(OutputBudgetTest, JobsWaitAtNoCostAndTakeTurns) {
  for (const char* name : {"a", "b"}) {
    expect(1, WorkQueue{.name = name, .pattern = name, .attempts = 1, .deadline = 1min});
    fill(name, Strings(10, name));
  }
  output_room = 0;
  expect(2, Consume{"a", 1, 100});
  expect(3, Consume{"a", 1, 100});
  expect(4, Consume{"b", 1, 100});
  pass(1h);
  EXPECT_THAT(deliveries, IsEmpty());
  std::vector<core::ClientId> command;
  for (int round = 0; round < 6; ++round) allow_one_item();
  for (const auto& [client, job] : deliveries) command.push_back(client);
  EXPECT_THAT(command, ElementsAre(2, 4, 3, 4, 2, 4));
  output_room = SIZE_MAX;
  EXPECT_EQ(counts("a.dead"), Counts());
}

TEST_F(OutputBudgetTest, AJobForAConsumerThatDoesNotAcknowledgeIsStoredMeanwhile) {
  declare("q");
  expect(2, Consume{.name = "q", .no_ack = true});
  output_room = 1;
  fill("q", {"1", "2"});
  EXPECT_THAT(received(), ElementsAre("1"));
  allow_one_item();
  EXPECT_THAT(received(), ElementsAre("2"));
}

TEST_F(OutputBudgetTest, NoKindOfOutputStarvesAnother) {
  expect(1, Keep{"t"});
  expect(1, WorkQueue{"q", "t"});
  for (int count = 0; count < 100; ++count) submit(1, ToTopic{{"t", "x"}, {}, /*kept=*/true});
  run_until_idle();
  output_room = 0;
  expect(2, Consume{"q", 1, 100});
  for (int count = 0; count < 100; ++count) submit(3, Get{"q"});
  const std::array reads = {submit(4, Peek{"q"}), submit(5, ListQueues()),
                            submit(6, ReadBackup{true})};
  expect(7, StartReplay{1, "t", {.after = 0}});
  expect(8, StartReplay{1, "t", {.after = 0}});
  pass(1s);
  EXPECT_THAT(deliveries, IsEmpty());
  EXPECT_THAT(replayed, IsEmpty());
  for (const auto command_id : reads) EXPECT_FALSE(is_answered(command_id));

  for (int round = 0; round < 20; ++round) allow_one_item();
  std::set<core::ClientId> served;
  for (const auto& [client, job] : deliveries) served.insert(client);
  for (const auto& [client, chunk] : replayed) served.insert(client);
  EXPECT_THAT(served, ElementsAre(2, 3, 7, 8));
  for (const auto command_id : reads) EXPECT_TRUE(is_answered(command_id));
  EXPECT_LE(deliveries.size() + replayed.size() + reads.size(), 20);
}

TEST_F(OutputBudgetTest, WhatIsSmallPassesWhenTheRoomIsUsedUp) {
  const std::string large(100'000, 'x');
  for (const char* name : {"a", "b", "empty"}) declare(name, {.durable = true});
  fill("a", {"1", large, "3"});
  fill("b", {"2", large});
  expect(1, Keep{"t"});
  output_room = 0;
  small_output_room = core::kMiB;
  expect(2, Consume{"a", 1, 100});
  expect(3, Get{"empty"});
  expect(3, Peek{"empty"});
  expect(3, Get{"b"});
  const std::uint64_t get = submit(3, Get{"b"});
  expect(4, StartReplay{1, "t", {.after = 0}});
  EXPECT_EQ(replayed.size(), 1);
  EXPECT_THAT(received(), ElementsAre("1", "2"));
  settle(2, {"1"}, Action::kAck);
  pass(1s);
  EXPECT_FALSE(is_answered(get));
  EXPECT_EQ(counts("a"), (Counts{.waiting = 2}));
  output_room = SIZE_MAX;
  pass(1s);
  EXPECT_THAT(received(), testing::UnorderedElementsAre(large, large, "3")) << "at no attempt";
}

TEST_F(OutputBudgetTest, AnAckBehindAPeekMissesNoDeadline) {
  expect(1, WorkQueue{.name = "q", .pattern = "q", .deadline = 1s});
  fill("q", {"1"});
  expect(2, Consume{"q"});
  output_room = 0;
  submit(2, Peek{"q"});
  const std::uint64_t ack = submit(2, SettleOne{deliveries.back().second.delivery});
  pass(1min);
  allow_one_item();
  EXPECT_EQ(outcome(ack), "ok");
}

}  // namespace
}  // namespace holler::engine
