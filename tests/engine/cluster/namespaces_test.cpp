// Queues in memory span a cluster within their namespace, which brokers know only by name.

#include "tests/engine/cluster/cluster_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class ClusterNamespaces : public ClusterFixture {
 protected:
  static constexpr ClientId kRedOnA = 11;
  static constexpr ClientId kRedOnB = 111;
  static constexpr ClientId kRedOnC = 211;

  ClusterNamespaces() { entered = {{kRedOnA, "red"}, {kRedOnB, "red"}, {kRedOnC, "red"}}; }
};

TEST_F(ClusterNamespaces, OneNameHasAHomeInEach) {
  bind_to_fanout(kOnA, "q");
  bind_to_fanout(kRedOnB, "q");
  expect(kRedOnA, Bind{.source = "amq.topic", .destination = "q", .key = "t"});
  EXPECT_EQ(patterns[nodes[2].id], (std::map<std::string, int>{{"red:t", 1}}));
  expect(kRedOnA, AmqpExchange{"x"});
  expect(kOnC, to("x", "", {"m"}), "not-found");
  expect(kOnC, Consume{"q", 1, 5});
  expect(kRedOnC, Consume{"q", 1, 5});
  expect(kOnB, to("amq.fanout", "", {"root"}));
  expect(kRedOnA, to("amq.fanout", "", {"red"}));
  EXPECT_THAT(received(kOnC), ElementsAre("root"));
  EXPECT_THAT(received(kRedOnC), ElementsAre("red"));
  expect(kRedOnC, settlement("red"));
  EXPECT_THAT(listing(kRedOnA), ElementsAre("q 0/0/0 1"));
  EXPECT_THAT(listing(kOnB), ElementsAre("q 0/0/1 1"));
  expect(kRedOnA, ListConsumers{"q"});
  EXPECT_THAT(answer().results->consumers.rows,
              ElementsAre(testing::Field(&ConsumerInfo::client, kRedOnC)));

  expect(kRedOnA, DeleteQueue{"q"});
  EXPECT_EQ(ended[kRedOnC].size(), 1);
  EXPECT_THAT(ended[kOnC], IsEmpty());
}

TEST_F(ClusterNamespaces, AReceiptFromAnotherBrokerMeansNothingInAnother) {
  expect(kRedOnA, AmqpQueue{"q"});
  expect(kRedOnA, to("", "q", {"job"}));
  expect(kRedOnB, Consume{.name = "q", .kind = Consume::Kind::kClaim});
  ASSERT_THAT(received(kRedOnB), ElementsAre("job"));
  const SettleClaim ack{{nodes[1].id, kRedOnB, last.at("job").delivery}};
  expect(kOnC, ack, "no-job");
  expect(kRedOnC, ack);
}

TEST_F(ClusterNamespaces, OnlySubscribersInItsOwnKeepAMessageFromBeingReturned) {
  subscribed[nodes[1].id] = {"red:t"};
  ToExchanges publish = to("amq.topic", "t", {"m"});
  publish.entries.front().mandatory = true;
  expect(kRedOnA, publish);
  EXPECT_THAT(failures(), IsEmpty());
  expect(kOnA, publish);
  EXPECT_THAT(failures(), ElementsAre(0));
}

TEST_F(ClusterNamespaces, TheHomeAppliesMaxMemoryAndAllCountTheQueues) {
  namespace_of(kRedOnB).max_memory = 100'000;
  namespace_of(kRedOnC).max_queues = 1;
  expect(kRedOnB, AmqpQueue{"q"});
  expect(kRedOnC, AmqpQueue{"second"}, "limit");
  expect(kOnB, AmqpQueue{"q"});
  const Strings payloads(3, std::string(40'000, 'x'));
  const std::uint64_t waiting = submit(kRedOnA, to("", "q", payloads));
  pass(2s);
  EXPECT_EQ(outcome(waiting), "waits");
  EXPECT_THAT(blocked[kRedOnA], HasSubstr("max_memory"));
  const std::size_t packets = packets_sent();
  pass(1s);
  EXPECT_EQ(packets_sent(), packets) << "it does not try again before there is room";
  expect(kOnA, to("", "q", payloads));
  expect(kRedOnC, Purge{"q"});
  pass(100ms);
  EXPECT_EQ(outcome(waiting), "ok");
}

TEST_F(ClusterNamespaces, AHandoverKeepsEveryJobWhateverTheCapOfTheNewHome) {
  for (const ClientId client : {kRedOnB, kRedOnC}) namespace_of(client).max_memory = 1000;
  expect(kOnA, AmqpQueue{"q"});
  expect(kRedOnA, AmqpQueue{"q"});
  expect(kRedOnA, to("", "q", Strings(5, std::string(900, 'x'))));
  begin_to_stop(nodes[0]);
  pass(3s);
  EXPECT_EQ(nodes[0].engine, nullptr);
  EXPECT_THAT(listing(kRedOnB), ElementsAre("q 5/0/0 0"));
  EXPECT_THAT(listing(kOnB), ElementsAre("q 0/0/0 0"));
}

TEST_F(ClusterNamespaces, TheHomeGetsAllOfAUsersRights) {
  for (const char* queue : {"a", "b"}) expect(kRedOnA, AmqpQueue{queue});
  users[kRedOnB] =
      std::make_shared<core::User>(core::User{"ann", "", {.manage = {"#"}, .deny = {"b"}}});
  expect(kRedOnB, Purge{"a", /*as_owner=*/true});
  expect(kRedOnB, Purge{"b", /*as_owner=*/true}, "denied");

  const AmqpQueue passing_on{"q",
                             {.max_length = 0, .dead_letter_exchange = "", .dead_letter_key = "a"}};
  core::User token{.name = "bob", .rights = {.queues = {"q"}}, .is_from_token = true};
  users[kRedOnA] = std::make_shared<core::User>(token);
  expect(kRedOnA, passing_on);
  expect(kRedOnC, to("", "q", {"m"}));
  EXPECT_THAT(drain(kRedOnC, "a"), IsEmpty());
  token.rights.publish = {"a"};
  users[kRedOnB] = std::make_shared<core::User>(token);
  expect(kRedOnB, passing_on);
  pass(1s);
  EXPECT_THAT(drain(kRedOnC, "a"), ElementsAre("m"));
}

}  // namespace
}  // namespace holler::engine
