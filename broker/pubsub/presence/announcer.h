#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/net/events.h"
#include "broker/pubsub/presence/roster.h"

namespace holler::pubsub {

class Endpoint;
class Router;

// Turns changes in the roster into messages for this shard's subscribers of _people.ROOM and
// _presence.TOPIC.
//
// There is no publisher to slow down. So a subscriber that has no room gets nothing until it has.
// Then it is told afresh who is subscribed or, for a room, that it has missed something.
class Announcer {
 public:
  // In a room with more connections than this, comings and goings are not announced. Telling
  // everyone of everyone would take time in proportion to the square of their number.
  static constexpr std::size_t kMaxAnnouncedPeople = 200;

  Announcer(Router& router, const Roster& roster, net::Loop& loop);

  // The arguments are those of Roster::Observer.
  void announce(const Roster::ListName& list, Roster::MemberId id, std::string_view before,
                std::string_view after);

  // A new subscription to _presence.TOPIC, or one that has missed messages, gets the whole list.
  void start_over(Endpoint& endpoint, std::string_view topic, core::Tag tag);
  void forget(core::ClientId client, std::string_view topic, core::Tag tag);
  void forget_all(core::ClientId client);

  bool has_work() const { return !to_try_.empty(); }
  // Not in the middle of routing.
  void catch_up_one();

 private:
  struct Subscription {
    core::ClientId client = 0;
    std::string topic;
    core::Tag tag = core::kUntagged;

    auto operator<=>(const Subscription&) const = default;
  };

  bool is_due(Endpoint& endpoint, const std::string& topic, core::Tag tag);
  void try_all();

  Router& router_;
  const Roster& roster_;
  std::map<Subscription, Endpoint*> behind_;
  std::vector<Subscription> to_try_;
  net::Timer timer_;
};

}  // namespace holler::pubsub
