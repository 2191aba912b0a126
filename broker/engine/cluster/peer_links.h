#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "broker/engine/api/peers.h"
#include "peer.pb.h"

namespace holler::engine {

// An item that a peer is to reply to. It fails if the link closes first.
struct Call {
  enum class State : std::uint8_t { kWaiting, kReplied, kFailed };

  bool has_ended() const { return state != State::kWaiting; }
  bool has_failed() const { return state == State::kFailed; }

  BrokerId peer = 0;
  std::uint64_t number = 0;
  State state = State::kWaiting;
  peer::Reply reply;
  std::function<void(const Call&)> on_end;  // Runs before any later item from that peer.
};
using CallPtr = std::shared_ptr<Call>;

Error peers_unreachable();
Error link_lost_meanwhile();

// This engine's links to the others, and what waits to go over them.
//
// A link opens with an exchange of all declarations. While it is open, nothing on it is lost or
// reordered. After a loss, either end closes it, forgets what was under way, and opens a new one.
class PeerLinks {
 public:
  // `on_closed` is called when a link that was open has closed, after its calls have failed.
  PeerLinks(const ClusterSettings& settings, const Time& now,
            std::function<void(BrokerId)> on_closed);

  const ClusterSettings& settings() const { return settings_; }
  bool is_clustered() const { return settings_.own_id != 0; }
  bool is_connected() const { return is_connected_; }
  // The transport has been down for long. All links are closed, and nothing should wait for them.
  bool is_cut_off() const { return is_cut_off_; }
  // This broker has found the others once, since its start.
  bool knows_cluster() const { return knows_cluster_; }
  // It has the current declarations of every peer, but for those that are overdue.
  bool is_up_to_date() const;
  bool has_all_links() const { return is_up_to_date() && !has_overdue_peers(); }
  bool is_open(BrokerId peer) const;
  std::vector<BrokerId> peers() const;
  bool is_draining(BrokerId peer) const { return links_.at(peer).is_draining; }

  void on_connected(bool is_first);
  void on_disconnected();
  void hear(BrokerId peer, std::optional<bool> is_draining = {});
  void reopen(BrokerId peer);
  // For a peer that has fallen silent. False if it is to be given up. If this broker has itself
  // just come back from an outage, the peer may only be slower at that, and is overdue for a while.
  bool keep_as_overdue(BrokerId peer);
  // The overdue peers whose time is up.
  std::vector<BrokerId> lost_peers() const;
  bool has_overdue_peers() const;
  void remove(BrokerId peer, bool orderly);
  // Whether it was removed for its silence, and so may still have its queues.
  bool has_given_up(BrokerId peer) const { return given_up_.contains(peer); }
  // Asks for all of its declarations again.
  void refresh(BrokerId peer);

  // Whether the packet's changes and items are to be applied.
  bool accept(BrokerId peer, const peer::Packet& packet);
  // As accept() has left it: whether a link has opened that was closed. True only once.
  bool take_newly_opened(BrokerId peer);
  void on_reply(BrokerId peer, peer::Item& item);

  // These return an empty item to fill in. If the link is closed, it goes nowhere.
  peer::Item& send(BrokerId peer, ClientId client = 0);
  peer::Item& send(const CallPtr& call, ClientId client = 0);
  peer::Reply& reply(BrokerId peer, std::uint64_t call);
  CallPtr make_call(BrokerId peer);
  // Null if none waits to go there.
  peer::Item* last_item(BrokerId peer);

  peer::Change& announce();
  std::uint64_t next_stamp() { return ++clock_; }
  std::uint64_t version() const { return version_; }
  // Whether every peer has this broker's changes up to that version in effect.
  bool all_applied(std::uint64_t version) const;

  void check_timers();
  bool has_timers() const {
    return is_connected_ ? !knows_cluster_ || has_overdue_peers() : !is_cut_off_;
  }
  bool has_output() const { return has_output_; }
  // `describe` adds all of this broker's declarations to a packet.
  std::vector<PeerPacket> take_packets(const std::function<void(peer::Packet&)>& describe);

 private:
  struct Link {
    std::uint64_t session = 0;
    std::uint64_t their_version = 0;    // What is in effect here.
    std::uint64_t applied_version = 0;  // What is in effect there.
    bool is_open = false;
    bool is_newly_open = false;
    bool awaits_declarations = true;
    bool owes_open = true;
    bool owes_applied = false;
    bool is_draining = false;
    bool is_heard = true;  // Since this broker last connected.
    bool is_overdue = false;
    peer::Packet items;
    std::map<std::uint64_t, CallPtr> calls;
  };

  void close(BrokerId peer, Link& link, std::uint64_t next_session);
  bool accept_open(BrokerId peer, Link& link, const peer::Packet& packet);
  bool accept_broadcast(Link& link, const peer::Packet& packet);
  PeerPacket seal(BrokerId to, peer::Packet& packet) const;

  const ClusterSettings& settings_;
  const Time& now_;
  const std::function<void(BrokerId)> on_closed_;
  std::map<BrokerId, Link> links_;
  std::set<BrokerId> given_up_;
  peer::Packet broadcast_;
  peer::Item discarded_;
  std::uint64_t clock_ = 0;
  std::uint64_t version_ = 0;
  std::uint64_t last_call_ = 0;
  Time state_since_;                                  // Of `is_connected_`.
  std::optional<std::set<BrokerId>> expected_peers_;  // As the first peer that knows has told.
  bool is_connected_;
  bool is_cut_off_;
  bool knows_cluster_;
  bool has_output_ = false;
};

}  // namespace holler::engine
