#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string_view>
#include <utility>

#include "broker/net/events.h"
#include "broker/pubsub/links.h"
#include "broker/pubsub/presence/roster.h"

namespace holler::pubsub {

namespace wire {
class RosterUpdate;
}

// Keeps the rosters of all shards and brokers alike. Each shard changes only the entries of its own
// clients, and tells all others, in order with the messages that it sends them.
//
// Between brokers, an update can be lost. So a shard that has entries sends a numbered update each
// second, even an empty one. Whoever misses a number asks for a snapshot, and whoever hears nothing
// for a while drops that shard's entries. Nothing is sent while no client uses presence.
class RosterSync {
 public:
  RosterSync(Roster& roster, net::Loop& loop, OtherShards& shards, OtherBrokers& brokers);

  Roster::MemberId id_of(core::ClientId client) const { return {brokers_.own_id(), client}; }
  bool is_own(Roster::MemberId id, const Roster::Member& member) const {
    return id.broker == brokers_.own_id() && member.shard == shards_.own_index();
  }

  // The change takes effect in apply_next(), so this may be called in the middle of routing.
  void submit(Roster::ListName list, core::ClientId client, Roster::Member member);
  bool has_pending() const { return !pending_.empty(); }
  void apply_next();
  // For an update from another shard or broker. One that is malformed is ignored.
  void receive(std::string_view bytes);
  // Whether it knows that it lacks entries of another broker.
  bool is_incomplete() const;
  void send_snapshot();

 private:
  struct Change {
    Roster::ListName list;
    core::ClientId client;
    Roster::Member member;
  };
  // A shard of another broker.
  struct Source {
    enum class State : std::uint8_t { kComplete, kIncomplete, kInSnapshot };

    std::uint64_t number = 0;
    State state = State::kComplete;
    int silent_ticks = 0;
    bool was_asked = false;  // In this tick.
  };

  wire::RosterUpdate new_update() const;
  void send_to_brokers(wire::RosterUpdate update);
  void apply(const wire::RosterUpdate& update);
  void receive_from_broker(const wire::RosterUpdate& update);
  void tick();

  Roster& roster_;
  OtherShards& shards_;
  OtherBrokers& brokers_;
  net::Timer timer_;
  std::deque<Change> pending_;
  std::map<std::pair<std::uint64_t, std::uint32_t>, Source> sources_;
  std::size_t own_entries_ = 0;
  std::uint64_t last_number_ = 0;
  // One snapshot in a tick serves all who ask.
  bool has_sent_snapshot_ = false;
  bool owes_snapshot_ = false;
};

}  // namespace holler::pubsub
