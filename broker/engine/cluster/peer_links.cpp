#include "broker/engine/cluster/peer_links.h"

#include <algorithm>
#include <utility>

#include "broker/engine/cluster/wire.h"

namespace holler::engine {
namespace {

// Peers answer a new broker at once, and otherwise show themselves by a heartbeat each second.
constexpr Duration kWaitForPeers{1500};

// Another broker may need a second to try again, then a name lookup, and then a connection.
constexpr Duration kWaitForOverduePeers{12'000};

// So that the clock cannot overflow.
constexpr std::uint64_t kMaxClock = UINT64_MAX / 2;

}  // namespace

Error peers_unreachable() {
  return {ErrorCode::kStorage,
          "this needs other brokers, which cannot be reached; nothing was changed, so try again"};
}

Error link_lost_meanwhile() {
  return {ErrorCode::kStorage,
          "the broker that has the queue, or gave the receipt, can no longer be reached; the "
          "outcome is unknown"};
}

PeerLinks::PeerLinks(const ClusterSettings& settings, const Time& now,
                     std::function<void(BrokerId)> on_closed)
    : settings_(settings),
      now_(now),
      on_closed_(std::move(on_closed)),
      is_connected_(!is_clustered()),
      is_cut_off_(is_clustered()),
      knows_cluster_(!is_clustered()) {}

bool PeerLinks::is_up_to_date() const {
  return knows_cluster_ && !is_cut_off_ && std::ranges::none_of(links_, [](const auto& each) {
           return each.second.awaits_declarations && !each.second.is_overdue;
         });
}

bool PeerLinks::is_open(BrokerId peer) const {
  const auto link = links_.find(peer);
  return link != links_.end() && link->second.is_open;
}

std::vector<BrokerId> PeerLinks::peers() const {
  std::vector<BrokerId> all;
  all.reserve(links_.size());
  for (const auto& [peer, link] : links_) all.push_back(peer);
  return all;
}

void PeerLinks::on_connected(bool is_first) {
  is_connected_ = has_output_ = true;
  is_cut_off_ = false;
  knows_cluster_ |= is_first;
  for (auto& [peer, link] : links_) link.is_heard = false;
  state_since_ = now_;
}

void PeerLinks::on_disconnected() {
  if (std::exchange(is_connected_, false)) state_since_ = now_;
}

void PeerLinks::check_timers() {
  if (is_connected_) {
    const auto is_known = [this](BrokerId peer) { return is_open(peer); };
    const bool has_heard_all = now_ >= state_since_ + kWaitForPeers ||
                               (expected_peers_ && std::ranges::all_of(*expected_peers_, is_known));
    knows_cluster_ = knows_cluster_ || (has_heard_all && std::ranges::all_of(peers(), is_known));
  } else if (!is_cut_off_ && now_ >= state_since_ + settings_.timeout) {
    is_cut_off_ = true;
    for (auto& [peer, link] : links_) close(peer, link, next_stamp());
  }
}

void PeerLinks::hear(BrokerId peer, std::optional<bool> is_draining) {
  const auto [entry, is_new] = links_.try_emplace(peer);
  if (is_new) {
    given_up_.erase(peer);
    close(peer, entry->second, next_stamp());
  }
  entry->second.is_heard = true;
  entry->second.is_overdue = false;
  entry->second.is_draining = is_draining.value_or(entry->second.is_draining);
}

void PeerLinks::reopen(BrokerId peer) {
  if (links_.contains(peer)) close(peer, links_.at(peer), next_stamp());
}

bool PeerLinks::keep_as_overdue(BrokerId peer) {
  const auto link = links_.find(peer);
  if (link == links_.end() || link->second.is_heard) return false;
  link->second.is_overdue = true;
  reopen(peer);
  return true;
}

bool PeerLinks::has_overdue_peers() const {
  return std::ranges::any_of(links_, [](const auto& each) { return each.second.is_overdue; });
}

std::vector<BrokerId> PeerLinks::lost_peers() const {
  if (!is_connected_ || now_ < state_since_ + kWaitForOverduePeers || !has_overdue_peers())
    return {};
  std::vector<BrokerId> lost = peers();
  std::erase_if(lost, [this](BrokerId peer) { return !links_.at(peer).is_overdue; });
  return lost;
}

void PeerLinks::remove(BrokerId peer, bool orderly) {
  if (!orderly) given_up_.insert(peer);
  reopen(peer);
  links_.erase(peer);
}

void PeerLinks::refresh(BrokerId peer) {
  if (!is_open(peer)) return;
  Link& link = links_.at(peer);
  link.awaits_declarations = link.owes_open = has_output_ = true;
}

void PeerLinks::close(BrokerId peer, Link& link, std::uint64_t next_session) {
  const Link old = std::exchange(link, {.session = next_session,
                                        .is_draining = link.is_draining,
                                        .is_heard = link.is_heard,
                                        .is_overdue = link.is_overdue});
  has_output_ = true;
  for (const auto& [number, call] : old.calls) {
    call->state = Call::State::kFailed;
    if (const auto on_end = std::exchange(call->on_end, {})) on_end(*call);
  }
  if (old.is_open) on_closed_(peer);
}

bool PeerLinks::accept(BrokerId peer, const peer::Packet& packet) {
  require_valid(packet.clock() <= kMaxClock && packet.session() <= packet.clock());
  clock_ = std::max(clock_, packet.clock());
  hear(peer);
  Link& link = links_.at(peer);
  if (packet.has_open()) return accept_open(peer, link, packet);
  if (!link.is_open) return false;
  return packet.session() == 0 ? accept_broadcast(link, packet) : packet.session() == link.session;
}

bool PeerLinks::accept_open(BrokerId peer, Link& link, const peer::Packet& packet) {
  const peer::Open& open = packet.open();
  if (packet.session() > link.session) close(peer, link, packet.session());
  link.owes_open |= !open.is_reply();
  has_output_ = true;
  if (packet.session() < link.session) return false;

  link.is_newly_open = !std::exchange(link.is_open, true);
  link.awaits_declarations = false;
  link.their_version = packet.version();
  link.owes_applied = true;
  if (open.knows_cluster() && !expected_peers_) {
    expected_peers_.emplace(open.peers().begin(), open.peers().end()).erase(settings_.own_id);
  }
  return true;
}

bool PeerLinks::accept_broadcast(Link& link, const peer::Packet& packet) {
  for (const peer::Applied& applied : packet.applied()) {
    if (applied.broker() == settings_.own_id) link.applied_version = applied.version();
  }
  // The packet that opened the link may have had these changes already.
  if (packet.version() <= link.their_version) return false;
  link.their_version = packet.version();
  link.owes_applied = has_output_ = true;
  return true;
}

bool PeerLinks::take_newly_opened(BrokerId peer) {
  return std::exchange(links_.at(peer).is_newly_open, false);
}

void PeerLinks::on_reply(BrokerId peer, peer::Item& item) {
  // Checked here, so that those who read the reply later need not expect damage.
  const peer::Reply& reply = item.reply();
  read_error(reply.refusal());
  for (const auto& failure : reply.failures()) read_error(failure.error());
  for (const peer::Message& job : reply.jobs()) read_message(job, settings_);
  read_page(reply.page(), settings_);

  const auto entry = links_.at(peer).calls.extract(item.call());
  if (entry.empty()) return;
  Call& call = *entry.mapped();
  call.state = Call::State::kReplied;
  call.reply.Swap(item.mutable_reply());
  if (const auto on_end = std::exchange(call.on_end, {})) on_end(call);
}

peer::Item& PeerLinks::send(BrokerId peer, ClientId client) {
  if (!is_open(peer)) {
    discarded_ = {};
    return discarded_;
  }
  has_output_ = true;
  peer::Item& item = *links_.at(peer).items.add_items();
  item.set_client(client);
  return item;
}

CallPtr PeerLinks::make_call(BrokerId peer) {
  return std::make_shared<Call>(
      Call{.peer = peer,
           .number = ++last_call_,
           .state = is_open(peer) ? Call::State::kWaiting : Call::State::kFailed});
}

peer::Item& PeerLinks::send(const CallPtr& call, ClientId client) {
  if (!call->has_ended()) links_.at(call->peer).calls.emplace(call->number, call);
  peer::Item& item = send(call->peer, client);
  item.set_call(call->number);
  return item;
}

peer::Reply& PeerLinks::reply(BrokerId peer, std::uint64_t call) {
  peer::Item& item = send(peer);
  item.set_call(call);
  return *item.mutable_reply();
}

peer::Item* PeerLinks::last_item(BrokerId peer) {
  if (!is_open(peer)) return nullptr;
  auto& items = *links_.at(peer).items.mutable_items();
  return items.empty() ? nullptr : &*items.rbegin();
}

peer::Change& PeerLinks::announce() {
  ++version_;
  has_output_ = true;
  return *broadcast_.add_changes();
}

bool PeerLinks::all_applied(std::uint64_t version) const {
  return knows_cluster_ && !is_cut_off_ && std::ranges::all_of(links_, [=](const auto& each) {
           return each.second.is_open && each.second.applied_version >= version;
         });
}

PeerPacket PeerLinks::seal(BrokerId to, peer::Packet& packet) const {
  packet.set_clock(clock_);
  packet.set_version(version_);
  return {to, std::exchange(packet, {}).SerializeAsString()};
}

// Items go before the changes, so that a queue's last deliveries precede its removal. What has been
// applied is told last, so that a peer which learns it has all of this broker's earlier claims.
std::vector<PeerPacket> PeerLinks::take_packets(
    const std::function<void(peer::Packet&)>& describe) {
  std::vector<PeerPacket> packets;
  if (!std::exchange(has_output_, false)) return packets;
  if (is_cut_off_ || links_.empty()) {
    broadcast_ = {};
    return packets;
  }
  for (auto& [peer, link] : links_) {
    if (std::exchange(link.owes_open, false)) {
      peer::Packet packet;
      packet.set_session(link.session);
      peer::Open& open = *packet.mutable_open();
      open.set_is_reply(!link.awaits_declarations);
      open.set_knows_cluster(knows_cluster_);
      for (const auto& each : links_) open.add_peers(each.first);
      describe(packet);
      packets.push_back(seal(peer, packet));
    }
    if (link.items.items_size() > 0) {
      link.items.set_session(link.session);
      packets.push_back(seal(peer, link.items));
    }
    if (std::exchange(link.owes_applied, false)) {
      peer::Applied& applied = *broadcast_.add_applied();
      applied.set_broker(peer);
      applied.set_version(link.their_version);
    }
  }
  if (broadcast_.changes_size() + broadcast_.applied_size() > 0) {
    packets.push_back(seal(0, broadcast_));
  }
  return packets;
}

}  // namespace holler::engine
