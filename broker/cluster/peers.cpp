#include "broker/cluster/peers.h"

#include <algorithm>
#include <utility>

namespace holler::cluster {
namespace {

constexpr std::chrono::minutes kSilentPeerIsDeadAfter{10};

}  // namespace

bool Peers::hear(std::uint64_t broker, Clock::time_point now) {
  const auto [entry, is_new] = peers_.try_emplace(broker, Peer{{.id = broker}, now});
  Peer& peer = entry->second;
  peer.last_heard = peer.clock_start = now;
  return std::exchange(peer.is_silent, false) || is_new;
}

bool Peers::on_heartbeat(session::BrokerStatus status, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t broker = status.id;
  const bool is_new = hear(broker, now);
  peers_.at(broker).status = std::move(status);
  return is_new;
}

bool Peers::on_other_entry(std::uint64_t broker, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  return hear(broker, now);
}

void Peers::on_goodbye(std::uint64_t broker) {
  const std::scoped_lock lock(mutex_);
  peers_.erase(broker);
}

void Peers::restart_clocks(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  for (auto& [id, peer] : peers_) {
    if (peer.clock_start == peer.last_heard) peer.clock_start = now;
  }
}

std::vector<session::BrokerStatus> Peers::mark_silent(Clock::time_point time) {
  const std::scoped_lock lock(mutex_);
  std::vector<session::BrokerStatus> silent;
  for (auto& [id, peer] : peers_) {
    if (peer.clock_start < time && !std::exchange(peer.is_silent, true)) {
      silent.push_back(peer.status);
    }
  }
  return silent;
}

bool Peers::has_overdue(Clock::time_point time) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(peers_,
                             [&](const auto& each) { return each.second.last_heard < time; });
}

bool Peers::forget_dead(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const auto is_dead = [&](const auto& entry) {
    const Peer& peer = entry.second;
    const auto is_successor = [&](const auto& other) {
      return other.second.status.name == peer.status.name &&
             other.second.first_heard > peer.last_heard;
    };
    return peer.is_silent && (peer.last_heard < now - kSilentPeerIsDeadAfter ||
                              std::ranges::any_of(peers_, is_successor));
  };
  return std::erase_if(peers_, is_dead) > 0;
}

std::vector<session::BrokerStatus> Peers::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<session::BrokerStatus> all;
  for (const auto& [id, peer] : peers_) {
    if (peer.status.name.empty()) continue;  // It has not yet said that it serves.
    all.push_back(peer.status);
    if (peer.is_silent) all.back().state = session::BrokerStatus::State::kSilent;
  }
  return all;
}

}  // namespace holler::cluster
