#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "broker/pubsub/presence/nicknames.h"

namespace holler::pubsub {

// Puts one shard's clients on the roster's lists, as their subscriptions call for.
class Memberships {
 public:
  Memberships(const Roster& roster, RosterSync& sync, const Nicknames& nicknames)
      : roster_(roster), sync_(sync), nicknames_(nicknames) {}

  // These two return how many watched topics they had to look at.
  std::size_t add(const Endpoint& endpoint, std::string_view pattern);
  std::size_t remove(const Endpoint& endpoint, std::string_view pattern);
  // After its name or its rights have changed.
  void refresh(const Endpoint& endpoint);
  void remove_all(core::ClientId client);

  // `list` is that of a topic's subscribers.
  bool is_watched(const Roster::ListName& list) const { return watched_.contains(list); }
  // `subscribers` are those that the topic has now.
  void start_watching(const Roster::ListName& list, const std::vector<Endpoint*>& subscribers);
  void stop_watching(const Roster::ListName& list);

 private:
  struct Own {
    std::string name;
    // How many of its subscriptions put it on each.
    std::map<Roster::ListName, std::size_t> lists;
  };

  std::size_t for_each_list(const Endpoint& endpoint, std::string_view pattern,
                            const auto& visit) const;
  void enter(const Endpoint& endpoint, const Roster::ListName& list);
  void erase(core::ClientId client, const Roster::ListName& list);

  const Roster& roster_;
  RosterSync& sync_;
  const Nicknames& nicknames_;
  std::set<Roster::ListName> watched_;
  std::unordered_map<core::ClientId, Own> own_;  // Only those that are on some list.
};

}  // namespace holler::pubsub
