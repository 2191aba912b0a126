// A confirm, a return and a refusal mean in a cluster what they do on one broker.

#include "tests/engine/cluster/cluster_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class ClusterPublishing : public ClusterFixture {
 protected:
  ClusterPublishing() : ClusterFixture({"local.#"}) {}
};

TEST_F(ClusterPublishing, APublishIsConfirmedWhenEveryQueueHasIt) {
  bind_to_fanout(kOnB, "b");
  bind_to_fanout(kOnC, "c");
  nodes[2].is_frozen = true;
  const auto to_one = submit(kOnA, to("", "c", {"one"}));
  const auto to_both = submit(kOnA + 1, to("amq.fanout", "", {"both"}));
  EXPECT_EQ(outcome(to_one), "waits");
  EXPECT_EQ(outcome(to_both), "waits");
  expect(kOnA + 2, to("", "b", {"meanwhile"}));
  nodes[2].is_frozen = false;
  EXPECT_EQ(outcome(to_one), "ok");
  EXPECT_EQ(outcome(to_both), "ok");
  EXPECT_THAT(drain(kOnB, "b"), ElementsAre("meanwhile", "both"));
  EXPECT_THAT(drain(kOnC, "c"), ElementsAre("one", "both"));
}

TEST_F(ClusterPublishing, WhatOneQueueRefusesIsStoredInNone) {
  const amqp::QueueArguments two{.max_length = 2, .overflow = Overflow::kReject};
  bind_to_fanout(kOnA, "a");
  bind_to_fanout(kOnB, "b");
  bind_to_fanout(kOnC, "full", two);
  for (const ClientId client : {kOnA, kOnB, kOnC}) {
    expect(client, to("amq.fanout", "", {"1", "2", "3", "4"}));
    EXPECT_THAT(failures(), ElementsAre(2, 3));
    for (const char* queue : {"a", "b", "full"})
      EXPECT_THAT(drain(kOnA, queue), ElementsAre("1", "2"));
  }
  expect(kOnA, to("", "full", {"1", "2", "3"}));
  EXPECT_THAT(failures(), ElementsAre(2));
}

TEST_F(ClusterPublishing, AQueueAtItsLimitTakesAllThatItsConsumerDoes) {
  bind_to_fanout(kOnA, "a");
  bind_to_fanout(kOnB, "short", {.max_length = 1, .overflow = Overflow::kReject});
  expect(kOnC, Consume{.name = "short", .tag = 1, .no_ack = true});
  expect(kOnA, to("amq.fanout", "", {"1", "2", "3"}));
  EXPECT_THAT(failures(), IsEmpty());
  EXPECT_THAT(received(kOnC), ElementsAre("1", "2", "3"));
}

TEST_F(ClusterPublishing, ATransactionIsStoredWholeOrNotAtAll) {
  bind_to_fanout(kOnA, "a");
  bind_to_fanout(kOnB, "b", {.max_length = 2, .overflow = Overflow::kReject});
  ToExchanges transaction = to("amq.fanout", "", {"1", "2", "3"});
  transaction.is_transaction = true;
  expect(kOnA, transaction, "queue-full");
  transaction.entries.pop_back();
  expect(kOnC, transaction);
  EXPECT_THAT(drain(kOnA, "a"), ElementsAre("1", "2"));
  EXPECT_THAT(drain(kOnA, "b"), ElementsAre("1", "2"));
}

TEST_F(ClusterPublishing, AFullStoreBlocksAPublisherOnAnotherBrokerUntilThereIsRoom) {
  expect(kOnB, AmqpQueue{"q"});
  Strings payloads;
  for (int number = 0; number < 100; ++number) {
    payloads.push_back(std::to_string(number) + std::string(50'000, ' '));
  }
  const auto flood = submit(kOnA, to("", "q", payloads));
  pass(200ms);
  EXPECT_EQ(outcome(flood), "waits");
  EXPECT_NE(blocked[kOnA], "");
  const std::size_t packets = packets_sent();
  pass(3s);
  EXPECT_EQ(packets_sent(), packets) << "it does not poll";

  Strings all;
  for (int round = 0; round < 5; ++round) {
    for (std::string& payload : drain(kOnC, "q")) all.push_back(std::move(payload));
    pass(2s);
  }
  EXPECT_EQ(outcome(flood), "ok");
  EXPECT_EQ(blocked[kOnA], "");
  EXPECT_TRUE(all == payloads);
}

TEST_F(ClusterPublishing, AMandatoryMessageComesBackUnlessAnyBrokerHasAQueueOrASubscriber) {
  expect(kOnB, WorkQueue{.name = "q", .pattern = "queued", .memory = true});
  subscribed[nodes[2].id] = {"heard", "local.heard"};
  ToExchanges batch;
  for (const char* topic : {"queued", "nobody", "heard", "local.heard"}) {
    batch.entries.push_back(to("amq.topic", topic, {"m"}).entries[0]);
    batch.entries.back().mandatory = true;
  }
  expect(kOnA, batch);
  EXPECT_THAT(failures(), ElementsAre(1, 3));
}

TEST_F(ClusterPublishing, ALocalTopicReachesANamedQueueElsewhereButNoTemporaryOne) {
  expect(kOnB, WorkQueue{.name = "named", .pattern = "local.a", .memory = true});
  expect(kOnB, WorkQueue{.name = "mine", .pattern = "local.a", .temporary = true});
  expect(kOnA, ToTopic{{"local.a", "far"}});
  expect(kOnB, ToTopic{{"local.a", "near"}});
  EXPECT_THAT(drain(kOnB, "named"), ElementsAre("far", "near"));
  EXPECT_THAT(drain(kOnB, "mine"), ElementsAre("near"));
}

TEST_F(ClusterPublishing, AnIdIsRecognisedThroughAnyBroker) {
  expect(kOnA, WorkQueue{.name = "a", .pattern = "t", .memory = true});
  expect(kOnB, WorkQueue{.name = "b", .pattern = "t", .memory = true});
  for (const ClientId client : {kOnC, kOnA, kOnB, kOnC})
    expect(client, ToTopic{{"t", "once"}, {.id = "7"}});
  EXPECT_THAT(drain(kOnC, "a"), ElementsAre("once"));
  EXPECT_THAT(drain(kOnC, "b"), ElementsAre("once"));
}

TEST_F(ClusterPublishing, IfTheHomeDiesThePublisherIsToldOnlyWhatIsKnown) {
  bind_to_fanout(kOnB, "b");
  bind_to_fanout(kOnC, "c");
  kill(nodes[2]);
  const auto put = submit(kOnA, to("", "c", {"sent"}));
  const auto offered = submit(kOnA + 1, to("amq.fanout", "", {"offered"}));
  run_until_idle();
  declare_silent(nodes[2]);
  EXPECT_EQ(outcome(put), "unknown");
  EXPECT_EQ(outcome(offered), "storage");
  expect(kOnA + 1, to("amq.fanout", "", {"again"}));
  EXPECT_THAT(drain(kOnA, "b"), ElementsAre("again"));
}

TEST_F(ClusterPublishing, BatchesThatPileUpShareARoundTripAndAreAnsweredInOrder) {
  expect(kOnB, AmqpQueue{"q", {.max_length = 500, .overflow = Overflow::kReject}});
  const std::size_t packets = packets_sent();
  answer_order.clear();
  std::vector<std::uint64_t> commands;
  commands.reserve(300);
  for (int count = 0; count < 300; ++count)
    commands.push_back(submit(kOnA, to("", "q", {"a", "b"})));
  run_until_idle();
  EXPECT_LE(packets_sent() - packets, 4U);
  EXPECT_EQ(answer_order, commands);
  for (std::size_t index = 0; index < commands.size(); ++index) {
    const Answer& each = answers.at(commands[index]);
    EXPECT_EQ(each.count, 2U);
    EXPECT_EQ(each.refusal_of(1).has_value(), index >= 250) << index;
  }
}

TEST_F(ClusterPublishing, DeadLettersReachAQueueOnAnotherBrokerOnceItHasRoom) {
  expect(kOnC, AmqpQueue{"dead", {.max_length = 1, .overflow = Overflow::kReject}});
  expect(kOnB, AmqpQueue{"q",
                         {.max_length = 0,
                          .overflow = Overflow::kRejectAndDeadLetter,
                          .dead_letter_exchange = "",
                          .dead_letter_key = "dead"}});
  expect(kOnA, to("", "q", {"1", "2"}));
  EXPECT_THAT(failures(), ElementsAre(0, 1));
  for (const char* payload : {"1", "2"}) {
    pass(200ms);
    EXPECT_THAT(drain(kOnA, "dead"), ElementsAre(payload));
    EXPECT_EQ(last.at(payload).message.envelope()->deaths.at(0).queue, "q");
  }
}

TEST_F(ClusterPublishing, AMessageForADurableQueueTooIsSentOnlyOnceThatHasIt) {
  bind_to_fanout(kOnA, "durable", {.durable = true});
  bind_to_fanout(kOnB, "b");
  ToExchanges batch = to("", "b", {"1"});
  batch.entries.push_back(to("amq.fanout", "", {"2"}).entries[0]);
  batch.entries.push_back(to("", "durable", {"3"}).entries[0]);
  batch.entries.push_back(to("", "b", {"4"}).entries[0]);
  expect(kOnA, batch);
  EXPECT_THAT(drain(kOnA, "durable"), ElementsAre("2", "3"));
  EXPECT_THAT(drain(kOnA, "b"), ElementsAre("1", "2", "4"));

  batch.entries.erase(batch.entries.begin(), batch.entries.begin() + 2);
  batch.is_transaction = true;
  expect(kOnA, batch);
  EXPECT_THAT(drain(kOnA, "durable"), ElementsAre("3"));
  EXPECT_THAT(drain(kOnA, "b"), ElementsAre("4"));
}

}  // namespace
}  // namespace holler::engine
