// A queue in memory is consumed through any broker.

#include "tests/engine/cluster/cluster_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

using ClusterConsuming = ClusterFixture;

TEST_F(ClusterConsuming, ConsumersOnAllBrokersTakeTurns) {
  expect(kOnA, AmqpQueue{"q"});
  for (const ClientId client : {kOnA, kOnB, kOnC}) expect(client, Consume{"q", 1, 2});
  expect(kOnB, to("", "q", {"1", "2", "3", "4", "5", "6", "7"}));
  EXPECT_THAT(received(kOnA), ElementsAre("1", "4"));
  EXPECT_THAT(received(kOnB), ElementsAre("2", "5"));
  EXPECT_THAT(received(kOnC), ElementsAre("3", "6"));
  EXPECT_THAT(listing(kOnC), ElementsAre("q 1/0/6 3"));
  expect(kOnC, settlement("3"));
  expect(kOnC, settlement("3"), "no-job");
  EXPECT_THAT(received(kOnC), ElementsAre("7"));
  expect(kOnB, Consume{.name = "q", .tag = 2, .exclusive = true}, "denied");
  expect(kOnB, DeleteQueue{.name = "q", .if_unused = true}, "conflict");
}

TEST_F(ClusterConsuming, AHomeThatStopsWaitsForAJobThatIsHeldOnAnotherBroker) {
  expect(kOnA, AmqpQueue{"q"});
  expect(kOnA, to("", "q", {"1", "2"}));
  expect(kOnB, Consume{"q", 1});
  EXPECT_THAT(received(kOnB), ElementsAre("1"));
  expect(kOnA, BeginStop());
  EXPECT_EQ(answer().count, 1);
  expect(kOnB, settlement("1"));
  EXPECT_THAT(received(kOnB), IsEmpty());
  expect(kOnA, BeginStop());
  EXPECT_EQ(answer().count, 0);
}

TEST_F(ClusterConsuming, AnAckIsConfirmedOnlyOnceTheHomeHasIt) {
  expect(kOnA, AmqpQueue{"q"});
  expect(kOnA, to("", "q", {"job"}));
  expect(kOnB, Consume{"q", 1});
  EXPECT_THAT(received(kOnB), ElementsAre("job"));
  nodes[0].is_frozen = true;
  const auto ack = submit(kOnB, settlement("job"));
  EXPECT_EQ(outcome(ack), "waits");
  declare_silent(nodes[0]);
  EXPECT_EQ(outcome(ack), "unknown");
}

TEST_F(ClusterConsuming, DeadlinesBackoffAndDeadLettersWorkAsAtHome) {
  expect(kOnA, WorkQueue{.name = "q",
                         .pattern = "t",
                         .attempts = 2,
                         .backoff = 1s,
                         .deadline = 1s,
                         .memory = true});
  expect(kOnB, Consume{"q", 1});
  expect(kOnC, ToTopic{{"t", "job"}});
  EXPECT_THAT(received(kOnB), ElementsAre("job"));
  pass(900ms);
  expect(kOnB, settlement("job", Settle::Action::kTouch));
  pass(1900ms);
  EXPECT_THAT(received(kOnB), IsEmpty());
  expect(kOnB, settlement("job"), "no-job");
  pass(200ms);
  EXPECT_THAT(received(kOnB), ElementsAre("job!"));
  expect(kOnB, settlement("job", Settle::Action::kRetry));
  expect(kOnC, Peek{"q.dead"});
  EXPECT_THAT(answer().results->jobs.at(0).message.headers, testing::HasSubstr("attempts"));
  expect(kOnC, Redrive{"q"});
  EXPECT_THAT(received(kOnB), ElementsAre("job"));
}

TEST_F(ClusterConsuming, JobsOnTheirWayToAClientThatClosesGoBackUntried) {
  expect(kOnA, AmqpQueue{"q"});
  expect(kOnB, Consume{.name = "q", .tag = 1, .scope = 1, .no_ack = true});
  nodes[1].is_frozen = true;
  expect(kOnA, to("", "q", {"1", "2"}));
  nodes[1].is_frozen = false;
  const auto close = submit(kOnB, CloseScope{1});
  run_once(nodes[1]);
  EXPECT_EQ(outcome(close), "ok");
  EXPECT_THAT(received(kOnB), IsEmpty());
  EXPECT_THAT(drain(kOnC, "q"), ElementsAre("1", "2"));
}

TEST_F(ClusterConsuming, AClientThatDoesNotReadGetsAboutAWindowOfJobs) {
  expect(kOnA, AmqpQueue{"q"});
  expect(kOnB, Consume{.name = "q", .tag = 1, .no_ack = true});
  expect(kOnA, to("", "q", Strings(30, std::string(100'000, 'x'))));
  std::size_t count = received(kOnB).size();
  EXPECT_LE(count, 22U);
  for (int round = 0; round < 3; ++round) {
    nodes[1].engine->submit({kOnB, 0, JobsWritten{3 * core::kMiB}});
    count += received(kOnB).size();
  }
  EXPECT_EQ(count, 30U);
}

TEST_F(ClusterConsuming, ABrokerWithNoMemoryForOutputIsSentNoMoreJobs) {
  expect(kOnA, AmqpQueue{"q"});
  expect(kOnB, Consume{"q", 1, 10});
  nodes[1].output_room = 0;
  for (const char* payload : {"1", "2", "3"}) expect(kOnA, to("", "q", {payload}));
  EXPECT_THAT(received(kOnB), ElementsAre("1"));
  nodes[1].output_room = SIZE_MAX;
  pass(20ms);
  EXPECT_THAT(received(kOnB), ElementsAre("2", "3"));
}

TEST_F(ClusterConsuming, AfterALossConsumersGoOnAndTheirJobsComeAgain) {
  expect(kOnA, AmqpQueue{"q", {.auto_delete = true}});
  expect(kOnB, Consume{.name = "q", .tag = 1, .prefetch = 5, .exclusive = true});
  expect(kOnA, to("", "q", {"held"}));
  EXPECT_THAT(received(kOnB), ElementsAre("held"));
  submit(kOnA, to("", "q", {"lost"}));
  run_once(nodes[0]);
  read_one(nodes[1], /*is_lost=*/true);
  run_until_idle();
  expect(kOnB, settlement("held"), "no-job");
  EXPECT_THAT(received(kOnB), ElementsAre("held!", "lost!"));
  EXPECT_THAT(ended[kOnB], IsEmpty());
}

TEST_F(ClusterConsuming, ADeadBrokersConsumersEndAndTheirJobsGoToOthers) {
  expect(kOnA, AmqpQueue{"q"});
  expect(kOnA, AmqpQueue{"brief", {.auto_delete = true}});
  expect(kOnB, Consume{"q", 1});
  expect(kOnB, Consume{"brief", 2});
  expect(kOnA, to("", "q", {"job"}));
  kill(nodes[1]);
  declare_silent(nodes[1]);
  EXPECT_THAT(drain(kOnC, "q"), ElementsAre("job!"));
  EXPECT_THAT(listing(kOnC), ElementsAre("q 0/0/0 0"));
}

TEST_F(ClusterConsuming, RightsHoldAtTheHomeAndEndAConsumerWhenTheyGo) {
  expect(kOnA, AmqpQueue{"q"});
  users[kOnB] =
      std::make_shared<core::User>(core::User{.name = "ann", .rights = {.queues = {"q"}}});
  users[kOnC] = std::make_shared<core::User>(core::User{.name = "bob"});
  expect(kOnC, Consume{"q", 1}, "denied");
  expect(kOnB, Purge{.name = "q", .as_owner = true}, "denied");
  expect(kOnB, Consume{"q", 1});
  nodes[1].engine->submit({kOnB, 0, UpdateRights{users[kOnC]}});
  run_until_idle();
  EXPECT_TRUE(ended[kOnB].at(0).denied);
  EXPECT_THAT(listing(kOnA), ElementsAre("q 0/0/0 0"));
}

}  // namespace
}  // namespace holler::engine
