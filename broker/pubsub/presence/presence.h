#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/net/events.h"
#include "broker/pubsub/presence/memberships.h"
#include "broker/pubsub/presence/nicknames.h"
#include "broker/pubsub/presence/roster_sync.h"

namespace holler::pubsub {

class Router;

// Who is there, for one shard. It keeps the roster, and turns each change in it into a message for
// this shard's subscribers of _people.ROOM and _presence.TOPIC.
//
// A client may be cut off in the middle of routing, when nothing else can be delivered. So changes
// wait until settle(), which the router and the shard call when it is safe.
class Presence {
 public:
  // In a room with more connections than this, comings and goings are not announced. Telling
  // everyone of everyone would take time in proportion to the square of their number.
  static constexpr std::size_t kMaxAnnouncedPeople = 200;

  Presence(Router& router, net::Loop& loop, OtherShards& shards, OtherBrokers& brokers);

  // For a topic of which core::is_presence_topic() is true.
  core::Refusal permit_subscribe(const Endpoint& endpoint, std::string_view topic) const;
  // Sets `topic` to that on which the person takes private messages, if the sender may send one.
  core::Refusal find_recipient(const Publisher& sender, std::string_view name,
                               std::string& topic) const;

  // These two return the work that they took, as session::FlowControl counts it.
  std::size_t on_subscribed(Endpoint& endpoint, std::string_view pattern, core::Tag tag);
  std::size_t on_unsubscribed(const Endpoint& endpoint, std::string_view pattern, core::Tag tag);
  // Its nick, its login or its rights have changed.
  void refresh(const Endpoint& endpoint) { memberships_.refresh(endpoint); }
  // It has missed messages, so it is told afresh who is subscribed to each topic that it watches.
  void start_over(Endpoint& endpoint);
  // It leaves its namespace, or the broker.
  void on_leaving(const Endpoint& endpoint);

  void receive(std::string_view update);
  void settle() {
    if (has_work()) do_work();
  }

  Nicknames& nicknames() { return nicknames_; }
  RosterSync& sync() { return sync_; }
  const Roster& roster() const { return roster_; }

 private:
  struct NewWatcher {
    Endpoint* endpoint;
    std::string topic;
    core::Tag tag;
  };

  bool has_work() const {
    return !new_watchers_.empty() || sync_.has_pending() || !lists_to_check_.empty();
  }
  void do_work();
  void introduce_members(const NewWatcher& watcher);
  void check_watchers(const Roster::ListName& watchers);
  void check_claims(const Roster::ListName& claims);
  void retry_postponed();
  void on_change(const Roster::ListName& list, Roster::MemberId id, std::string_view before,
                 std::string_view after);
  void deliver(const Roster::ListName& list, const auto& make_payload);

  Router& router_;
  Roster roster_;
  RosterSync sync_;
  Nicknames nicknames_;
  Memberships memberships_;
  std::vector<NewWatcher> new_watchers_;  // They have yet to be told who is there.
  std::set<Roster::ListName> lists_to_check_;
  // The watchers of topics whose subscribers did not fit in memory.
  std::set<Roster::ListName> postponed_;
  net::Timer retry_timer_;
};

}  // namespace holler::pubsub
