#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>

#include "broker/core/topic/topic_map.h"
#include "broker/net/events.h"
#include "broker/pubsub/presence/announcer.h"
#include "broker/pubsub/presence/memberships.h"
#include "broker/pubsub/presence/nicknames.h"
#include "broker/pubsub/presence/roster_sync.h"

namespace holler::pubsub {

class Router;

// Who is there, for one shard. It owns the other classes of this folder, and checks the rights.
//
// A client may be cut off in the middle of routing, when nothing else can be delivered. So changes
// wait until settle(), which the router and the shard call when it is safe.
class Presence {
 public:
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
  void refresh(const Endpoint& endpoint);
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
  bool has_work() const {
    return announcer_.has_work() || sync_.has_pending() || !lists_to_check_.empty();
  }
  void do_work();
  void check_watchers(const Roster::ListName& watchers);
  void check_claims(const Roster::ListName& claims);
  void retry_postponed();
  void on_change(const Roster::ListName& list, Roster::MemberId id, std::string_view before,
                 std::string_view after);

  Router& router_;
  Roster roster_;
  RosterSync sync_;
  Nicknames nicknames_;
  Memberships memberships_;
  Announcer announcer_;
  std::set<Roster::ListName> lists_to_check_;
  // The watchers of topics whose subscribers did not fit in memory.
  std::set<Roster::ListName> postponed_;
  net::Timer retry_timer_;
};

}  // namespace holler::pubsub
