#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "broker/core/error.h"
#include "broker/pubsub/presence/roster_sync.h"

namespace holler::pubsub {

class Endpoint;

// The names of one shard's clients.
//
// A nick is taken in two steps. claim() enters it in the roster. Once every other shard and broker
// has passed on its own claims, confirm() checks that none is earlier. Brokers that were cut off
// from each other may still both confirm one, and the later claim then loses when they meet again.
class Nicknames {
 public:
  Nicknames(const Roster& roster, RosterSync& sync) : roster_(roster), sync_(sync) {}

  // See session::Chat::take_nick().
  core::Refusal claim(Endpoint& endpoint, std::string_view wanted, std::string_view secret);
  core::Refusal confirm(const Endpoint& endpoint);
  // Gives up its nick and its claim.
  void release(core::ClientId client);
  // Does so if they came with another login than the present one.
  void check_login(const Endpoint& endpoint);
  // Those whose nick is in this list, and has gone to an earlier claim.
  std::vector<Endpoint*> find_losers(const Roster::ListName& claims) const;

  // Empty if it has none.
  std::string_view nick_of(core::ClientId client) const;
  // Its nick, or else its login, or else a label.
  std::string name_of(const Publisher& publisher) const;

 private:
  struct Claim {
    Roster::ListName list;
    Roster::Member member;  // Its name is empty if there is no claim.
  };
  struct Person {
    Endpoint* endpoint = nullptr;
    Claim held;
    Claim wanted;
  };

  // Null if nobody has a claim.
  const Roster::Claimant* find_earliest(const Roster::ListName& claims) const;
  core::Refusal check_is_first(const Claim& claim) const;
  void withdraw(core::ClientId client, const Claim& claim, const Claim& kept);

  const Roster& roster_;
  RosterSync& sync_;
  std::unordered_map<core::ClientId, Person> people_;
};

// Tells a connection from all others of the cluster.
std::string connection_tag(Roster::MemberId id);

}  // namespace holler::pubsub
