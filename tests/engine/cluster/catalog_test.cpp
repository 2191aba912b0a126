// A name means one thing on all brokers, whoever joins, stops, dies or is cut off.

#include "tests/engine/cluster/cluster_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

using ClusterCatalog = ClusterFixture;

TEST_F(ClusterCatalog, ADeclarationIsAnsweredOnceEveryBrokerHasIt) {
  expect(kOnA, WorkQueue{.name = "q", .pattern = "a", .memory = true});
  nodes[2].is_frozen = true;
  const auto bind = submit(kOnB, WorkQueue{.name = "q", .pattern = "b", .memory = true});
  const auto reply_queue = submit(kOnA, AmqpQueue{"amq.gen-1", {.exclusive = true}, false, true});
  EXPECT_EQ(outcome(bind), "waits");
  EXPECT_EQ(outcome(reply_queue), "waits");
  nodes[2].is_frozen = false;
  EXPECT_EQ(outcome(bind), "ok");
  EXPECT_EQ(outcome(reply_queue), "ok");
  EXPECT_EQ(patterns[nodes[2].id]["b"], 1);
}

TEST_F(ClusterCatalog, OfThoseWhoDeclareANameAtOnceOneMakesIt) {
  const auto plain = submit(kOnA, AmqpQueue{"q"});
  const auto limited = submit(kOnB, AmqpQueue{"q", {.max_length = 1}});
  const auto durable = submit(kOnC, AmqpQueue{"q", {.durable = true}});
  const auto fanout = submit(kOnA + 1, AmqpExchange{"x", {ExchangeKind::kFanout}});
  const auto topic = submit(kOnB + 1, AmqpExchange{"x", {ExchangeKind::kTopic}});
  pass(100ms);
  EXPECT_THAT((Strings{outcome(plain), outcome(limited), outcome(durable)}),
              testing::UnorderedElementsAre("ok", "conflict", "conflict"));
  EXPECT_THAT((Strings{outcome(fanout), outcome(topic)}),
              testing::UnorderedElementsAre("ok", "conflict"));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(ClusterCatalog, AnExclusiveQueueIsLockedElsewhereAndItsNameIsFreeOnceItsOwnerLeaves) {
  expect(kOnA, AmqpQueue{"mine", {.exclusive = true}});
  expect(kOnB, AmqpQueue{"mine", {.exclusive = true}}, "locked");
  expect(kOnB, Consume{"mine"}, "locked");
  expect(kOnB, Bind{"amq.fanout", "mine"}, "locked");
  nodes[0].engine->submit({kOnA, 0, Leave()});
  nodes[1].engine->submit(
      {kOnB, ++last_command_id, Given(AmqpQueue{"mine", {.exclusive = true}}).command});
  run_once(nodes[1]);  // Before it has heard of that.
  const auto again = last_command_id;
  pass(100ms);
  EXPECT_EQ(outcome(again), "ok");
}

TEST_F(ClusterCatalog, ANewBrokerLearnsEverythingBeforeItKnowsTheCluster) {
  expect(kOnA, AmqpExchange{"x", {ExchangeKind::kFanout}});
  expect(kOnB, AmqpQueue{"q"});
  expect(kOnC, Bind{"x", "q"});
  nodes[1].is_frozen = true;
  const Node& late = start();
  pass(1s);
  EXPECT_FALSE(late.engine->status().knows_cluster);
  nodes[1].is_frozen = false;
  run_until_idle();
  EXPECT_TRUE(late.engine->status().knows_cluster);
  expect(301, to("x", "", {"hello"}));
  EXPECT_THAT(drain(kOnA, "q"), ElementsAre("hello"));
}

TEST_F(ClusterCatalog, ADeadBrokersQueuesGoEverywhereButItsExchangesStay) {
  expect(kOnA, AmqpExchange{"x", {ExchangeKind::kFanout}});
  expect(kOnA, AmqpExchange{"brief", {.auto_delete = true}});
  expect(kOnA, WorkQueue{.name = "q", .pattern = "t", .memory = true});
  expect(kOnA, Bind{"brief", "q"});
  expect(kOnB, Consume{"q", 7});
  kill(nodes[0]);
  declare_silent(nodes[0]);
  pass(2s);
  ASSERT_EQ(ended[kOnB].size(), 1U);
  EXPECT_TRUE(ended[kOnB][0].lost);
  EXPECT_THAT(listing(kOnC), IsEmpty());
  EXPECT_EQ(patterns[nodes[2].id]["t"], 0);
  expect(kOnC, AmqpExchange{.name = "x", .passive = true});
  expect(kOnC, AmqpExchange{.name = "brief", .passive = true}, "not-found");
  expect(kOnC, AmqpQueue{"q", {.max_length = 5}});
}

TEST_F(ClusterCatalog, AnExchangeThatIsBoundAsItIsAutoDeletedKeepsTheBindingOrRefusesIt) {
  expect(kOnA, AmqpQueue{"old"});
  expect(kOnB, AmqpQueue{"new"});
  for (int head_start = 0; head_start < 4; ++head_start) {
    expect(kOnC, AmqpExchange{"x", {.kind = ExchangeKind::kFanout, .auto_delete = true}});
    expect(kOnA, Bind{"x", "old"});
    const auto unbind = submit(kOnA, Bind{.source = "x", .destination = "old", .remove = true});
    for (int step = 0; step < head_start; ++step) {
      for (Node& node : nodes) {
        while (read_one(node)) {
        }
        run_once(node);
      }
    }
    const auto bind = submit(kOnB, Bind{"x", "new"});
    run_once(nodes[1]);
    const std::string bound = outcome(bind);
    EXPECT_EQ(outcome(unbind), "ok");
    pass(2s);
    expect(kOnC, to("x", "", {"m"}), bound);
    EXPECT_EQ(drain(kOnC, "new").size(), bound == "ok" ? 1U : 0U);
    EXPECT_EQ(bound, head_start == 0 ? "ok" : "not-found");
    expect(kOnC, DeleteExchange{"x"});
  }
}

TEST_F(ClusterCatalog, ABrokerThatIsCutOffAddsNothingAndLearnsWhatItMissed) {
  expect(kOnA, AmqpQueue{"own"});
  expect(kOnB, AmqpQueue{"far"});
  expect(kOnB, AmqpExchange{"deleted"});
  disconnect(nodes[0]);
  const auto declaration = submit(kOnA, AmqpQueue{"new"});
  EXPECT_EQ(outcome(declaration), "waits");
  declare_silent(nodes[0]);
  pass(3s);
  EXPECT_EQ(outcome(declaration), "storage");
  expect(kOnA, Bind{"amq.fanout", "own"}, "storage");
  expect(kOnA, to("", "far", {"refused"}), "storage");
  expect(kOnA, Consume{"far"}, "storage");
  expect(kOnA, AmqpQueue{"own"});
  expect(kOnA, to("", "own", {"kept"}));
  expect(kOnB, DeleteExchange{"deleted"});
  expect(kOnB, AmqpExchange{"added"});

  reconnect(nodes[0]);
  for (const ClientId client : {kOnA, kOnB, kOnC}) {
    EXPECT_THAT(listing(client), ElementsAre("far 0/0/0 0", "own 1/0/0 0"));
    expect(client, AmqpExchange{.name = "added", .passive = true});
    expect(client, AmqpExchange{.name = "deleted", .passive = true}, "not-found");
  }
}

TEST_F(ClusterCatalog, AnExchangeThatWasAutoDeletedWithASilentBrokerComesBackWithIt) {
  expect(kOnA, AmqpExchange{"x", {.kind = ExchangeKind::kFanout, .auto_delete = true}});
  expect(kOnA, AmqpQueue{"q"});
  expect(kOnA, Bind{"x", "q"});
  nodes[0].is_frozen = true;
  declare_silent(nodes[0]);
  pass(2s);
  expect(kOnB, to("x", "", {"early"}), "not-found");
  nodes[0].is_frozen = false;
  send_heartbeat(nodes[0]);
  run_until_idle();
  expect(kOnB, to("x", "", {"late"}));
  EXPECT_THAT(drain(kOnC, "q"), ElementsAre("late"));
}

TEST_F(ClusterCatalog, AHandoverOutlastsABreakAndTakesMoreThanOneCall) {
  expect(kOnA, AmqpQueue{"q"});
  Strings payloads;
  for (int number = 0; number < 40; ++number)
    payloads.push_back(std::to_string(number) + std::string(50'000, ' '));
  expect(kOnA, to("", "q", payloads));
  disconnect(nodes[0]);
  begin_to_stop(nodes[0]);
  pass(500ms);
  reconnect(nodes[0]);
  pass(500ms);
  EXPECT_FALSE(nodes[0].engine);
  EXPECT_TRUE(drain(kOnB, "q") == payloads);
}

TEST_F(ClusterCatalog, AfterAnOutageABrokerThatIsSlowToReturnKeepsItsQueuesForAWhile) {
  expect(kOnA, AmqpQueue{"near"});
  expect(kOnB, AmqpQueue{"slow"});
  expect(kOnC, AmqpQueue{"dead"});
  for (Node& node : nodes) disconnect(node);
  kill(nodes[2]);
  pass(5s);
  reconnect(nodes[0]);
  pass(3s);
  nodes[0].engine->receive({PeerEvent::Kind::kSilent, nodes[1].id});
  declare_silent(nodes[2]);
  const auto publish = submit(kOnA, to("", "slow", {"kept"}));
  expect(kOnA + 1, to("", "near", {"meanwhile"}));
  pass(3s);
  EXPECT_EQ(outcome(publish), "waits");
  reconnect(nodes[1]);
  pass(13s);
  EXPECT_EQ(outcome(publish), "ok");
  EXPECT_THAT(listing(kOnB), ElementsAre("near 1/0/0 0", "slow 1/0/0 0"));
}

TEST_F(ClusterCatalog, ANameThatWasTakenMeanwhileGetsTheJobsIfItsSettingsAreTheSame) {
  for (const char* name : {"same", "other"}) {
    expect(kOnA, AmqpQueue{name});
    expect(kOnA, to("", name, {"old"}));
  }
  expect(kOnA, Consume{.name = "same", .tag = 1, .prefetch = 1});
  disconnect(nodes[0]);
  declare_silent(nodes[0]);
  pass(3s);
  expect(kOnB, AmqpQueue{"same"});
  expect(kOnB, AmqpQueue{"other", {.max_length = 5}});
  reconnect(nodes[0]);
  pass(2s);
  EXPECT_EQ(ended[kOnA].size(), 1U);
  EXPECT_THAT(drain(kOnC, "same"), ElementsAre("old!"));
  EXPECT_THAT(drain(kOnC, "other"), IsEmpty());
  EXPECT_THAT(warnings,
              testing::Contains(testing::HasSubstr("the queue other in memory is dropped")));
}

TEST_F(ClusterCatalog, AStoppingBrokerHandsItsQueuesOverWithTheirJobsAndConsumers) {
  expect(kOnA, WorkQueue{.name = "q", .pattern = "t", .memory = true});
  expect(kOnA, AmqpQueue{"temporary", {.exclusive = true}});
  expect(kOnB, ToTopic{{"t", "dead"}});
  expect(kOnB, Consume{.name = "q", .tag = 1, .prefetch = 1});
  expect(kOnC, ToTopic{{"t", "later"}, {.delay = 1min}});
  expect(kOnC, ToTopic{{"t", "first"}, {.key = "k"}});
  expect(kOnC, ToTopic{{"t", "second"}, {.key = "k", .priority = 9}});
  EXPECT_THAT(received(kOnB), ElementsAre("dead"));

  leave(kOnA);
  begin_to_stop(nodes[0]);
  pass(1s);
  ASSERT_TRUE(nodes[0].engine) << "it waits for the job that is held";
  expect(kOnB, settlement("dead", Settle::Action::kDeadLetter));
  expect(kOnC, ToTopic{{"t", "third"}, {.key = "k"}});
  pass(200ms);
  ASSERT_FALSE(nodes[0].engine);
  EXPECT_THAT(listing(kOnC), ElementsAre("q 2/1/1 1", "q.dead 1/0/0 0"));
  for (const char* payload : {"first", "second", "third"}) {
    EXPECT_THAT(received(kOnB), ElementsAre(payload));
    expect(kOnB, settlement(payload));
  }
  pass(59s);
  EXPECT_THAT(received(kOnB), ElementsAre("later"));
  EXPECT_THAT(ended[kOnB], IsEmpty());
}

TEST_F(ClusterCatalog, BrokersThatAllStopAtOnceDoNotWaitForEachOther) {
  for (const ClientId client : {kOnA, kOnB, kOnC})
    expect(client, AmqpQueue{std::to_string(client)});
  expect(kOnA, to("", "1", {"job"}));
  for (Node& node : nodes) begin_to_stop(node);
  pass(200ms);
  for (const Node& node : nodes) EXPECT_FALSE(node.engine);
  EXPECT_THAT(warnings, ElementsAre(testing::HasSubstr("the queue 1, so its 1 job(s) are lost")));
}

}  // namespace
}  // namespace holler::engine
