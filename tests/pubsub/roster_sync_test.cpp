#include "broker/pubsub/presence/roster_sync.h"

#include <gmock/gmock.h>

#include <deque>
#include <map>
#include <random>
#include <string>

#include "broker/net/loop.h"

namespace holler::pubsub {
namespace {

// A broker with one shard, whose updates wait for the test to pass them on.
// NOLINTNEXTLINE(misc-multiple-inheritance): both are interfaces.
struct LoneBroker final : OtherShards, OtherBrokers {
  explicit LoneBroker(std::uint64_t broker) : id(broker) {}

  void announce(core::NamespaceIndex, std::string_view, SubscriptionChange) override {}
  Subscriber* shard_for(core::ClientId) override { return nullptr; }
  std::size_t shard_count() const override { return 1; }
  std::size_t own_index() const override { return 0; }
  void announce(std::string_view update) override { sent.emplace_back(update); }
  std::uint64_t own_id() const override { return id; }

  void set(core::ClientId client, const std::string& name) {
    sync.submit(list, client, {name});
    sync.apply_next();
  }
  void send_to(LoneBroker& other) {
    for (; !sent.empty(); sent.pop_front()) other.sync.receive(sent.front());
  }
  std::map<core::ClientId, std::string> names() const {
    std::map<core::ClientId, std::string> all;
    for (const auto& [member_id, member] : roster.find(list)) all[member_id.client] = member.name;
    return all;
  }

  std::uint64_t id;
  Roster::ListName list{"/", "_people.room"};
  std::deque<std::string> sent;
  net::Loop loop;
  Roster roster{[](const auto&...) {}};
  RosterSync sync{roster, loop, *this, *this};
};

TEST(RosterSync, ASnapshotMakesUpForLostUpdates) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed,cert-*): a test repeats.
  LoneBroker sender(2);
  LoneBroker receiver(3);
  for (int step = 0; step < 3000; ++step) {
    sender.set(random() % 700, random() % 3 == 0 ? "" : "p" + std::to_string(step));
    random() % 4 == 0 ? sender.sent.clear() : sender.send_to(receiver);
  }
  ASSERT_NE(receiver.names(), sender.names());
  EXPECT_TRUE(receiver.sync.is_incomplete());

  receiver.send_to(sender);
  EXPECT_GT(sender.sent.size(), 1U);
  sender.send_to(receiver);
  EXPECT_EQ(receiver.names(), sender.names());
  EXPECT_EQ(receiver.roster.memory_used(), sender.roster.memory_used());
  EXPECT_FALSE(receiver.sync.is_incomplete());
}

TEST(RosterSync, ASnapshotWithAHoleRemovesNobody) {
  LoneBroker sender(2);
  LoneBroker receiver(3);
  for (core::ClientId client = 0; client < 500; ++client) sender.set(client, "p");
  sender.send_to(receiver);
  sender.sync.send_snapshot();
  sender.sent.erase(sender.sent.begin() + 1);
  sender.send_to(receiver);
  EXPECT_EQ(receiver.names().size(), 500U);
  EXPECT_TRUE(receiver.sync.is_incomplete());
}

TEST(RosterSync, ANameThatCouldForgeALineIsNotTaken) {
  LoneBroker sender(2);
  LoneBroker receiver(3);
  sender.set(1, "a\n<b>");
  sender.set(2, "b");
  sender.send_to(receiver);
  EXPECT_THAT(receiver.names(), testing::ElementsAre(testing::Pair(2, "b")));
}

}  // namespace
}  // namespace holler::pubsub
