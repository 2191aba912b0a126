#include "broker/pubsub/router.h"

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

#include "tests/pubsub/test_endpoint.h"

namespace holler::pubsub {
namespace {

using core::ErrorCode;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

// Accepts publishes, and expects nothing else.
struct FakeStorage final : session::Storage {
  session::BatchEntry publish(std::string_view, const core::Message&, engine::Publish::Source,
                              engine::ScopeId) override {
    return {++commands};
  }
  session::BatchEntry settle(engine::DeliveryId, engine::Settle::Action,
                             std::optional<core::Duration>, std::string_view) override {
    ADD_FAILURE();
    return {};
  }
  session::CommandId submit(engine::Command /*command*/) override {
    ADD_FAILURE();
    return 0;
  }
  void submit_in(const core::Namespace&, engine::Command, session::AnswerCallback) override {
    ADD_FAILURE();
  }
  void count_jobs_as_unsent() override { ADD_FAILURE(); }
  void when_answered(session::CommandId, session::AnswerCallback) override { ADD_FAILURE(); }
  void subscribe_from(engine::ReplayStart, std::string, core::Tag, session::AnswerCallback,
                      session::ResumeCallback) override {
    ADD_FAILURE();
  }
  core::ClientId client_id() const override { return 0; }
  void write_kept_jobs(const std::function<void()>& write) override { write(); }
  void stop_waiting(engine::ScopeId) override { ADD_FAILURE(); }
  void set_deferred_answers(std::size_t) override { ADD_FAILURE(); }
  bool is_busy() const override { return false; }

  session::CommandId commands = 0;
};

struct FakeCluster final : OtherBrokers {
  bool should_forward(std::string_view topic) const override { return topic == "shared"; }
  void forward(const core::Batch& batch, const Publisher& /*publisher*/) override {
    forwarded.emplace_back(batch.messages.size(), batch.messages.front().options != nullptr);
  }

  // The size of each batch, and whether it had options.
  std::vector<std::pair<std::size_t, bool>> forwarded;
};

// Stands in for the other shards and the memory limit.
class RouterTest : public testing::Test, public OtherShards, public MemoryLimit {
 protected:
  class Client final : public TestEndpoint {
   public:
    using TestEndpoint::TestEndpoint;
    bool accepts_remote() override { return has_room; }
    FakeStorage& storage() override { return storage_; }

    bool has_room = true;

   private:
    FakeStorage storage_;
  };

  void announce(core::NamespaceIndex /*ns*/, std::string_view pattern,
                SubscriptionChange change) override {
    announced.emplace_back(pattern, change);
  }
  std::size_t shard_count() const override { return 1; }
  std::size_t own_index() const override { return 0; }
  Subscriber* shard_for(core::ClientId /*client*/) override { return nullptr; }
  core::Refusal check_room_for_subscription() const override { return memory_refusal; }
  core::Refusal check_room_to_block(const core::Namespace&, std::size_t) const override {
    return std::nullopt;
  }
  core::Refusal check_room_for_storage(std::size_t /*bytes*/) const override {
    return memory_refusal;
  }

  static std::optional<ErrorCode> code_of(const core::Refusal& refusal) {
    return refusal ? std::optional(refusal->code) : std::nullopt;
  }
  static core::Refusal listen(Client& client, std::string_view pattern) {
    return client.subscribe(pattern, core::kUntagged);
  }

  std::vector<std::pair<std::string, SubscriptionChange>> announced;
  FakeCluster cluster;
  core::Refusal memory_refusal;

  core::Limits limits{.max_payload = 100};
  core::SharedEncodings encodings;
  net::Loop loop;
  core::NamespaceTable namespaces;
  CounterTable counters;
  RemoteReplies replies{limits, core::kMiB};
  engine::AwaitedDeclarations awaited;
  Router router{
      {limits, loop, namespaces, counters, encodings, replies, *this, cluster, *this, awaited}};
  auth::Account account{{.rights = core::Rights::all()}, std::make_shared<auth::Account::Usage>()};
  Client ann{router, 1, account};
  Client bob{router, 2, account};
};

TEST_F(RouterTest, RoutesARunOfMessagesAsOneBatchInOrder) {
  listen(bob, "a.*");
  {
    session::PublishBatch batch(ann);
    batch.append("a.x", {"1"});
    batch.append("a.x", {"2"});
    EXPECT_TRUE(batch.try_append_same({"3"}));
    EXPECT_THAT(bob.received, IsEmpty());
    batch.append("b", {"unheard"});
    batch.append("a.y", {"4"});
  }
  EXPECT_THAT(bob.received, ElementsAre("a.x 1", "a.x 2", "a.x 3", "a.y 4"));
  EXPECT_EQ(bob.batches, 2U);
  EXPECT_EQ(counters.of(0).messages_in.get(), 5U);
  EXPECT_EQ(counters.of(0).messages_out.get(), 4U);
}

TEST_F(RouterTest, FlushesTheBatchBeforeASubscriptionChanges) {
  session::PublishBatch batch(ann);
  batch.append("a", {"before"});
  listen(ann, "a");
  batch.append("a", {"during"});
  ann.unsubscribe("a", core::kUntagged);
  EXPECT_THAT(ann.received, ElementsAre("a during"));
}

TEST_F(RouterTest, ChecksEachMessageOfABatch) {
  account.rights = {.publish = {"a"}, .subscribe = {"#"}};
  listen(bob, "#");
  const std::string too_long(101, 'x');
  {
    session::PublishBatch batch(ann);
    EXPECT_FALSE(batch.append("a", {"1"}).refusal);
    EXPECT_EQ(code_of(batch.append("a", {too_long}).refusal), ErrorCode::kTooLong);
    EXPECT_EQ(code_of(batch.append("a", {.payload = "2", .reply = "b"}).refusal),
              ErrorCode::kDenied);
    EXPECT_EQ(code_of(batch.append("b", {"3"}).refusal), ErrorCode::kDenied);
    EXPECT_FALSE(batch.try_append_same({"4"}));
  }
  EXPECT_THAT(bob.received, ElementsAre("a 1"));
}

TEST_F(RouterTest, TheRoomHasNoEchoAndCountsTowardNoLimit) {
  account.rights.max_subscriptions = 1;
  EXPECT_FALSE(listen(ann, "a"));
  EXPECT_EQ(code_of(listen(bob, "a")), ErrorCode::kLimit);
  memory_refusal = {ErrorCode::kLimit, "full"};
  EXPECT_FALSE(listen(ann, "room"));
  EXPECT_FALSE(listen(bob, "room"));
  ann.publish("room", {"hello"});
  EXPECT_THAT(ann.received, IsEmpty());
  EXPECT_THAT(bob.received, ElementsAre("room hello"));
  ann.leave();
  EXPECT_EQ(account.usage->subscriptions, 0U);
}

TEST_F(RouterTest, RevokesOnlyWhatIsNoLongerAllowed) {
  listen(bob, "a");
  listen(bob, "b");
  account.rights = {.publish = {"#"}, .subscribe = {"a"}};
  bob.revoke_forbidden_subscriptions();
  ann.publish("a", {"1"});
  ann.publish("b", {"2"});
  EXPECT_THAT(bob.received, ElementsAre("revoked b", "a 1"));
  EXPECT_EQ(account.usage->subscriptions, 1U);
}

TEST_F(RouterTest, ALossySubscriberGetsMessagesButIsNoResponder) {
  using enum SubscriptionChange;
  listen(bob, "a");
  EXPECT_TRUE(ann.has_subscribers("a"));
  bob.make_lossy();
  EXPECT_EQ(code_of(ann.request(1, "a", {"?"}, core::Duration(1000))), ErrorCode::kNoResponders);
  ann.publish("a", {"1"});
  EXPECT_THAT(bob.received, ElementsAre("a 1"));
  bob.leave();
  EXPECT_THAT(announced, ElementsAre(Pair("a", kAdded), Pair("a", kLossyAdded),
                                     Pair("a", kLossyRemoved), Pair("a", kRemoved)));
}

TEST_F(RouterTest, CountsTheSubscriptionsOfOtherShards) {
  router.apply(0, bob, "a", SubscriptionChange::kAdded);
  EXPECT_TRUE(ann.has_subscribers("a"));
  router.apply(0, bob, "a", SubscriptionChange::kLossyAdded);
  EXPECT_FALSE(ann.has_subscribers("a"));
  router.apply(0, bob, "a", SubscriptionChange::kRemoved);
  EXPECT_EQ(router.count_receivers(0, "a"), 0U);
}

TEST_F(RouterTest, ARequestTakesOneReplyAndAnInboxMany) {
  listen(bob, "a");
  ASSERT_FALSE(ann.request(1, "a", {"?"}, core::Duration(60'000)));
  const std::string reply_topic = bob.last_reply_topic;
  const std::string inbox = ann.open_inbox(2);
  bob.publish(reply_topic + "0", {"forged"});
  bob.publish(reply_topic, {"1"});
  bob.publish(reply_topic, {"again"});
  bob.publish(inbox, {"2"});
  bob.publish(inbox, {"3"});
  ann.close_inbox(2);
  bob.publish(inbox, {"late"});
  EXPECT_THAT(ann.received, ElementsAre("reply 1", "reply 2", "reply 3"));
}

TEST_F(RouterTest, ARequestTimesOut) {
  listen(bob, "a");
  ASSERT_FALSE(ann.request(1, "a", {"?"}, core::Duration(1)));
  while (ann.received.empty()) loop.poll(/*wait=*/true);
  EXPECT_THAT(ann.received, ElementsAre("failed timeout"));
}

TEST_F(RouterTest, ForwardsOneBatchForEachSharedTopic) {
  const core::MessageOptions options{.key = "k"};
  {
    session::PublishBatch batch(ann);
    batch.append("shared", {"1"});
    batch.append("shared", {"2"});
    batch.append("shared", {.payload = "3", .options = &options});
    batch.append("local", {"4"});
  }
  EXPECT_THAT(cluster.forwarded, ElementsAre(Pair(3, false)));
  EXPECT_FALSE(ann.has_subscribers("shared"));
}

TEST_F(RouterTest, ARemoteBatchSkipsThoseWithoutRoomAndIsNotSentBack) {
  listen(ann, "shared");
  listen(bob, "shared");
  ann.has_room = false;
  const core::Message message{"1"};
  router.deliver_remote(0, "shared", [&] {
    return core::Batch{.publisher = kRemotePublisher, .topic = "shared", .messages = {&message, 1}};
  });
  EXPECT_THAT(ann.received, IsEmpty());
  EXPECT_THAT(bob.received, ElementsAre("shared 1"));
  EXPECT_THAT(cluster.forwarded, IsEmpty());
}

TEST_F(RouterTest, AQueuedMessageIsAlsoLiveButOneWithHistoryWaitsForStorage) {
  router.apply({.pattern = "queued", .added = true});
  router.apply({.pattern = "kept", .kept = true, .added = true});
  listen(bob, "#");
  EXPECT_EQ(ann.publish("queued", {"1"}).stored.command, 1U);
  EXPECT_EQ(ann.publish("kept", {"2"}).stored.command, 2U);
  memory_refusal = {ErrorCode::kLimit, "full"};
  EXPECT_EQ(code_of(ann.publish("queued", {"refused"}).refusal), ErrorCode::kLimit);
  EXPECT_EQ(ann.publish("live", {"3"}).stored.command, 0U);
  EXPECT_THAT(bob.received, ElementsAre("queued 1", "live 3"));
}

TEST_F(RouterTest, AnEndpointThatMovesMissesNothingInItsNewNamespace) {
  const core::NamespaceIndex other = namespaces.find_or_add("other")->index;
  ASSERT_FALSE(bob.subscribe("#", core::kUntagged));
  ASSERT_FALSE(bob.subscribe("t", core::kUntagged));
  ann.publish("t", {"in the root"});
  bob.move_to(other);
  ASSERT_FALSE(bob.subscribe("#", core::kUntagged));
  ASSERT_FALSE(bob.subscribe("t", core::kUntagged));
  ann.publish("t", {"left behind"});
  ann.move_to(other);
  ann.publish("t", {"here"});
  EXPECT_THAT(bob.received, ElementsAre("t in the root", "revoked #", "revoked t", "t here"));
}

TEST_F(RouterTest, WhatIsStoredEverywhereIsStoredInANamespaceThatComesLater) {
  router.apply({.pattern = "#", .added = true, .ns = std::nullopt});
  ann.move_to(namespaces.find_or_add("later")->index);
  EXPECT_TRUE(ann.publish("t", {"x"}).stored);
  router.apply({.pattern = "#", .ns = std::nullopt});
  EXPECT_FALSE(ann.publish("t", {"x"}).stored);
  ann.move_to(namespaces.find_or_add("last")->index);
  EXPECT_FALSE(ann.publish("t", {"x"}).stored);
}

}  // namespace
}  // namespace holler::pubsub
