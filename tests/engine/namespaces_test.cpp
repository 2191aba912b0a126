// Namespaces are wholly apart. These run on each kind of durable store.

#include "tests/engine/namespace_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Namespaces : public NamespaceFixture {
 protected:
  Strings listed(ClientId client, const ListQueues& command = {}) {
    expect(client, command);
    Strings names;
    for (const QueueSummary& queue : answer().results->queues)
      names.push_back(qualified(queue.ns, queue.name));
    return names;
  }

  Strings replay(ClientId client) {
    expect(client, StartReplay{.replay = 1, .pattern = "#", .start = {.after = 0}});
    Strings payloads;
    for (const auto& [reader, event] : std::exchange(replayed, {})) {
      for (const KeptMessage& kept : event.chunk.messages) payloads.push_back(kept.content.payload);
    }
    return payloads;
  }

  // As a new process does, it meets the namespaces in another order.
  void restart_with_other_indexes() {
    namespaces = std::make_shared<core::NamespaceTable>();
    for (const char* name : {"unused", "blue"}) namespaces->find_or_add(name);
    crash_and_restart();
  }
};

TEST_F(Namespaces, QueuesWithOneNameHaveTheirOwnPatternsAndJobs) {
  expect(kInRoot, WorkQueue{"q", "t"});
  expect(kInRed, WorkQueue{"q", "t"});
  expect(kInBlue, WorkQueue{.name = "q", .pattern = "t", .memory = true});
  expect(kInRed, WorkQueue{"only-red", "other"});
  for (const ClientId client : {kInRoot, kInRed, kInBlue})
    expect(client, ToTopic{{"t", namespace_of(client).name}});
  expect(kInBlue, ToTopic{{"other", "lost"}, {.requires_queue = true}}, "no-queue");
  expect(kInRoot, Purge{"only-red"}, "no-queue");
  EXPECT_THAT(listed(kInBlue), ElementsAre("blue:q", "blue:q.dead"));
  EXPECT_EQ(listed(kInBlue, {.of_all_namespaces = true}).size(), 8);
  EXPECT_THAT(listed(kInRed, {.may_be_stale = true}),
              ElementsAre("red:only-red", "red:only-red.dead", "red:q", "red:q.dead"));
  EXPECT_THAT(take_all(kInBlue, "q"), ElementsAre("blue"));

  restart_with_other_indexes();
  EXPECT_EQ(patterns, (std::map<std::string, int>{{"t", 1}, {"red:t", 1}, {"red:other", 1}}));
  EXPECT_EQ(red().queues, 4);
  expect(kInRoot, DeleteQueue{"q"});
  expect(kInRed, Get{"q"});
  EXPECT_THAT(received(), ElementsAre("red"));
  EXPECT_EQ(red().jobs_held, 1);
  settle(kInRed, {"red"}, Action::kAck);
  EXPECT_EQ(red().jobs_held, 0);
}

TEST_F(Namespaces, EachHasItsOwnExchangesBindingsAndDeadLetters) {
  for (const ClientId client : {kInRed, kInBlue}) {
    expect(client, AmqpQueue{"dead", {.durable = true}});
    expect(client, AmqpQueue{"q", dead_lettering_to("dead", {.durable = true, .max_length = 0})});
  }
  expect(kInRed, AmqpExchange{"x", {.kind = Kind::kFanout, .durable = true}});
  expect(kInRed, Bind{"x", "q"});
  expect(kInBlue, Bind{"x", "q"}, "not-found");
  expect(kInBlue, AmqpExchange{"x", {.kind = Kind::kDirect, .durable = true}});
  expect(kInBlue, Bind{"amq.fanout", "q"});
  restart_with_other_indexes();

  for (const ClientId client : {kInRed, kInBlue}) {
    for (const std::string exchange : {"x", "amq.fanout"})
      expect(client, to(exchange, "", exchange));
  }
  EXPECT_THAT(take_all(kInRed, "dead"), ElementsAre("x"));
  EXPECT_THAT(take_all(kInBlue, "dead"), ElementsAre("amq.fanout"));
  expect(kInRoot, ListExchanges{"x"}, "not-found");
  expect(kInRed, ListExchanges{"amq.fanout"});
  EXPECT_THAT(answer().results->exchanges.at(0).bindings, IsEmpty());
}

TEST_F(Namespaces, HistoryIsKeptReplayedAndSentLiveInItsOwn) {
  expect(kInRed, Keep{"t"});
  expect(kInBlue, Keep{"#"});
  // In one group, so that they share a buffer.
  for (const ClientId client : {kInRed, kInBlue, kInRoot, kAlsoInRed})
    submit(client, to("amq.topic", "t", std::to_string(client)));
  run_until_idle();
  EXPECT_THAT(live, testing::UnorderedElementsAre("t", "red:t", "blue:t", "red:t"));
  restart_with_other_indexes();
  EXPECT_THAT(replay(kInRed), ElementsAre("11", "12"));
  expect(kInRoot, StartReplay{.replay = 1, .pattern = "#"}, "not-kept");
  expect(kInBlue, Forget{"t"}, "not-kept");
  expect(kInRed, Forget{"t"});
  EXPECT_THAT(replay(kInBlue), ElementsAre("21"));
  expect(kInRed, ListQueues());
  EXPECT_THAT(answer().results->rules, IsEmpty());
}

TEST_F(Namespaces, AnIdRepeatsOnlyInItsOwn) {
  for (const bool memory : {false, true}) {
    const std::string name = memory ? "memory" : "disk";
    for (const ClientId client : {kInRoot, kInRed, kInBlue}) {
      expect(client, WorkQueue{.name = name, .pattern = name, .memory = memory});
      for (int repeat = 0; repeat < 2; ++repeat) expect(client, ToTopic{{name, "x"}, {.id = "1"}});
      EXPECT_EQ(counts(name, client).waiting, 1) << name << client;
    }
  }
}

TEST_F(Namespaces, AReceiptMeansNothingInAnother) {
  for (const ClientId client : {kInRed, kInBlue}) expect(client, WorkQueue{"q", "t"});
  expect(kInRed, ToTopic{{"t", "job"}});
  expect(kInRed, Consume{.name = "q", .kind = Consume::Kind::kClaim});
  const SettleClaim ack{{.client = kInRed, .delivery = deliveries.at(0).second.delivery}};
  expect(kInBlue, ack, "no-job");
  expect(kAlsoInRed, ack);
}

TEST_F(Namespaces, OneThatARollbackUndidLeavesItsIdToAnother) {
  expect(kInRoot, WorkQueue{"q", "t"});
  fault = StoreError::Kind::kUndone;
  expect(kInRed, WorkQueue{"q", "t"}, "storage");
  pass(2s);
  expect(kInBlue, WorkQueue{"q", "t"});
  expect(kInBlue, ToTopic{{"t", "blue"}});
  EXPECT_THAT(listed(kInRed), IsEmpty());
  expect(kInRed, WorkQueue{"q", "t"});
  restart_with_other_indexes();
  EXPECT_THAT(take_all(kInRed, "q"), IsEmpty());
  EXPECT_THAT(take_all(kInBlue, "q"), ElementsAre("blue"));
}

TEST_F(Namespaces, ARollbackBringsBackWhatWentWithADurableExchange) {
  expect(kInRed, AmqpExchange{"x", {.kind = Kind::kFanout, .durable = true}});
  expect(kInRed, AmqpQueue{"q"});
  expect(kInRed, Bind{"x", "q"});
  fault = StoreError::Kind::kUndone;
  expect(kInRed, DeleteExchange{"x"}, "storage");
  expect(kInRed, to("x", ""));
  EXPECT_THAT(take_all(kInRed, "q"), ElementsAre("x"));
}

TEST_F(Namespaces, OneIsStoredOnlyOnceItHasSomethingDurable) {
  expect(kInRoot, WorkQueue{"q", "t"});
  expect(kInRed, WorkQueue{.name = "q", .pattern = "t", .memory = true});
  expect(kInRed, ToTopic{{"t", "x"}, {.id = "1"}});
  expect(kInBlue, Keep{"t"});
  engine.reset();
  EXPECT_THAT(open_engine_store(directory)->namespaces(),
              ElementsAre(testing::Field(&store::Namespace::name, "/"),
                          testing::Field(&store::Namespace::name, "blue")));
}

TEST_F(Namespaces, AClientThatMovesLosesWhatItHadUnderWayInTheOld) {
  expect(kInRed, AmqpQueue{"own", {.exclusive = true}});
  expect(kInRed, Bind{.source = "amq.topic", .destination = "own", .key = "t"});
  expect(kInRed, WorkQueue{"q", "work"});
  expect(kInRed, Consume{"q", 7});
  red().max_memory = 100'000;
  const std::uint64_t waiting = submit(kInRed, flood("own"));
  ASSERT_FALSE(is_answered(waiting));

  entered[kInRed] = "blue";
  expect(kInRed, UpdateRights());
  pass(1s);
  EXPECT_THAT(ended, ElementsAre(7));
  EXPECT_EQ(patterns["red:t"], 0);
  expect(kAlsoInRed, Purge{"own"});
  pass(1s);
  EXPECT_EQ(outcome(waiting), "denied");
  EXPECT_THAT(answers.at(waiting).refusal->text, HasSubstr("namespace"));
}

}  // namespace
}  // namespace holler::engine
