#include "broker/cluster/peers.h"

#include <algorithm>
#include <utility>

namespace holler::cluster {
namespace {

constexpr std::chrono::minutes kSilentPeerIsListedFor{10};

}  // namespace

bool Peers::on_heartbeat(session::BrokerStatus status, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = peers_.try_emplace(status.id);
  return std::exchange(entry->second, {std::move(status), now}).is_silent || is_new;
}

void Peers::on_entry(std::uint64_t broker, Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const auto found = peers_.find(broker);
  if (found == peers_.end()) return;
  found->second.last_heard = now;
  found->second.is_silent = false;
}

void Peers::on_goodbye(std::uint64_t broker) {
  const std::scoped_lock lock(mutex_);
  peers_.erase(broker);
}

void Peers::restart_clocks(Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  for (auto& [id, peer] : peers_) {
    if (!peer.is_silent) peer.last_heard = now;
  }
}

std::vector<std::string> Peers::mark_silent(Clock::time_point time) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names;
  for (auto& [id, peer] : peers_) {
    if (peer.last_heard < time && !std::exchange(peer.is_silent, true)) {
      names.push_back(peer.status.name);
    }
  }
  std::erase_if(peers_, [&](const auto& each) {
    return each.second.last_heard < time - kSilentPeerIsListedFor;
  });
  return names;
}

std::vector<session::BrokerStatus> Peers::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<session::BrokerStatus> all;
  for (const auto& [id, peer] : peers_) {
    const auto is_successor = [&name = peer.status.name](const auto& other) {
      return !other.second.is_silent && other.second.status.name == name;
    };
    // One without a name has joined, but has not yet started to serve.
    if (peer.status.name.empty() || (peer.is_silent && std::ranges::any_of(peers_, is_successor)))
      continue;
    all.push_back(peer.status);
    if (peer.is_silent) all.back().state = session::BrokerStatus::State::kSilent;
  }
  return all;
}

}  // namespace holler::cluster
