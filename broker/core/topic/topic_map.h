#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/flat_table.h"
#include "broker/core/topic/wildcard_trie.h"

namespace holler::core {

class Delivery;
class Subscriber;

// Distinguishes the subscriptions of one subscriber: each tag gets its own copy of a message, while
// all untagged ones share a single copy.
using Tag = std::uint32_t;
constexpr Tag kUntagged = 0;

// A pattern and its subscribers. A route and its subscribers hold each other's list positions, so
// that either side can drop the other in constant time.
struct Route {
  struct Member {
    Subscriber* subscriber;
    std::uint32_t slot;  // In the subscriber's list.
    Tag tag;
  };

  std::string pattern;
  std::vector<Member> members;
  std::size_t subscriptions = 0;  // A member that subscribed twice counts twice.
};

// Anything that the topic map delivers to. It must leave the map before it is destroyed, unless
// the map is not used again.
class Subscriber {
 public:
  Subscriber() = default;
  Subscriber(const Subscriber&) = delete;
  Subscriber& operator=(const Subscriber&) = delete;
  virtual ~Subscriber() = default;

  virtual void deliver(Delivery& delivery, Tag tag) = 0;

  std::size_t subscription_count() const { return memberships_.size(); }

 private:
  friend class TopicMap;

  struct Membership {
    Route* route;
    std::uint32_t slot;  // In the route's list.
    std::uint32_t count;
  };

  std::vector<Membership> memberships_;
  std::uint64_t last_match_ = 0;
};

// A subscriber for maps that are only asked what matches.
struct Placeholder final : Subscriber {
  void deliver(Delivery& /*delivery*/, Tag /*tag*/) override {}
};

// Maps topics to subscribers, for one thread. Patterns must have passed check_pattern.
class TopicMap {
 public:
  struct Target {
    Subscriber* subscriber;
    Tag tag;
  };
  struct Row {
    std::string_view pattern;
    std::size_t subscriptions;
  };

  // Maps that a subscriber may be in, at once or in turn, need different numbers. It is marked with
  // the last match that found it, and the number keeps their matches apart.
  explicit TopicMap(std::uint16_t number) : match_number_(std::uint64_t{number} << 48U) {}
  TopicMap() = default;

  // Subscriptions are counted, so that one subscriber can stand for many: each add needs a remove.
  void add(Subscriber& subscriber, std::string_view pattern, Tag tag = kUntagged);
  bool remove(Subscriber& subscriber, std::string_view pattern, Tag tag = kUntagged);
  void remove_all(Subscriber& subscriber, const std::function<void(std::string_view)>& on_removing);
  bool contains(const Subscriber& subscriber, std::string_view pattern, Tag tag = kUntagged) const;

  static std::vector<std::pair<std::string_view, Tag>> subscriptions_of(
      const Subscriber& subscriber);

  // The map's own copy of a pattern that has a subscription.
  std::string_view interned_pattern(std::string_view pattern) const {
    return find(pattern)->pattern;
  }

  // Replaces `targets`, and returns how many subscriptions they stand for.
  std::size_t match(std::string_view topic, std::vector<Target>& targets);

  // How many untagged subscriptions of one subscriber match.
  std::size_t count_matching(const Subscriber& subscriber, std::string_view topic);

  // The patterns that `filter` matches or that match it, in no order. Empty selects all.
  std::vector<Row> list(std::string_view filter) const;

  std::size_t pattern_count() const { return routes_.size(); }
  std::size_t memory_used() const { return route_bytes_ + wildcards_.memory_used(); }

 private:
  static constexpr std::size_t kNoSlot = SIZE_MAX;
  static std::size_t find_slot(const Subscriber& subscriber, const Route& route, Tag tag);
  Route* find(std::string_view pattern) const;
  void find_routes(std::string_view topic);
  void remove_membership(Subscriber& subscriber, std::size_t slot);

  FlatTable<Route> routes_;
  WildcardTrie wildcards_;
  std::vector<const Route*> matched_routes_;
  std::uint64_t match_number_ = 0;
  std::size_t route_bytes_ = 0;
};

}  // namespace holler::core
