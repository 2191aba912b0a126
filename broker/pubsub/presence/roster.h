#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <ranges>
#include <string>
#include <string_view>

#include "broker/core/message/delivery.h"

namespace holler::pubsub {

// The lists that have no topic of the same name.
constexpr std::string_view kClaimsPrefix = "_claims.";
constexpr std::string_view kWatchersPrefix = "_watchers.";

// One shard's copy of who is where, on all shards of all brokers. It holds named lists of
// connections. KEY is the name_key() of a name.
//
//   _claims.KEY      those that have, or want, this nick
//   _private.KEY     those that take private messages under it
//   _people.ROOM     the people in a room
//   _watchers.TOPIC  the subscribers of _presence.TOPIC
//   _presence.TOPIC  the subscribers of a topic, but only while it has watchers
class Roster {
 public:
  struct ListName {
    std::string ns;  // By name, because the indexes differ between brokers.
    std::string topic;

    auto operator<=>(const ListName&) const = default;
  };
  struct MemberId {
    std::uint64_t broker = 0;
    core::ClientId client = 0;

    auto operator<=>(const MemberId&) const = default;
  };
  struct Member {
    std::string name;
    // These two are for a claim. Claims with the same owner do not conflict, and otherwise the
    // earliest wins.
    std::string owner;
    std::int64_t since = 0;
    std::uint32_t shard = 0;
    bool is_stale = false;  // A snapshot is coming in, and has not had it yet.
  };
  using List = std::map<MemberId, Member>;
  // One owner's claims to a nick, from any number of connections.
  struct Claimant {
    std::int64_t since = 0;
    std::string owner;
    std::string name;

    auto operator<=>(const Claimant&) const = default;
  };
  using Claimants = std::map<Claimant, std::size_t>;  // The earliest is first.
  // Called after each change, with the member's name before and after it. An empty name means
  // that it was or is absent. It must not change the roster.
  using Observer = std::function<void(const ListName&, MemberId, std::string_view before,
                                      std::string_view after)>;

  explicit Roster(Observer observer) : observer_(std::move(observer)) {}

  // A member with an empty name is removed.
  void set(const ListName& name, MemberId id, Member member);
  // These two concern the entries that one shard of another broker has sent.
  void mark_stale(std::uint64_t broker, std::uint32_t shard);
  void erase_stale(std::uint64_t broker, std::uint32_t shard);

  // An empty list if there is none.
  const List& find(const ListName& name) const;
  const Claimants& claimants(const ListName& claims) const;
  // The pairs of a ListName and its List whose topics start with that of `prefix`.
  auto starting_with(const ListName& prefix) const {
    return std::ranges::subrange(lists_.lower_bound(prefix),
                                 lists_.lower_bound({prefix.ns, prefix.topic + '\xFF'}));
  }
  const std::map<ListName, List>& lists() const { return lists_; }
  std::size_t memory_used() const { return memory_used_; }
  std::size_t memory_used_in(const std::string& ns) const;

 private:
  void count(const ListName& name, const Member& member, bool is_added);

  const Observer observer_;
  std::map<ListName, List> lists_;
  std::map<ListName, Claimants> claimants_;
  std::map<std::string, std::size_t> memory_by_namespace_;
  std::size_t memory_used_ = 0;
};

}  // namespace holler::pubsub
