#include "broker/engine/cluster/name_claims.h"

#include <algorithm>
#include <utility>

#include "broker/engine/api/names.h"

namespace holler::engine {

namespace {

// No namespace's name has a NUL.
std::string claimed_name(const core::Namespace& ns, char kind, std::string_view name) {
  std::string claimed = ns.index == kRootNamespace ? "" : 'n' + ns.name + '\0';
  return claimed.append(1, kind).append(name);
}

}  // namespace

NameClaims::Claim::Claim(NameClaims& all, std::vector<std::string> names)
    : all_(all), names_(std::move(names)), stamp_(all.links_.next_stamp()) {
  announce(/*is_removal=*/false);
  version_ = all_.links_.version();
}

NameClaims::Claim::~Claim() { announce(/*is_removal=*/true); }

void NameClaims::Claim::announce(bool is_removal) {
  peer::Change& change = all_.links_.announce();
  change.set_is_removal(is_removal);
  change.set_stamp(stamp_);
  change.mutable_claim()->mutable_names()->Add(names_.begin(), names_.end());
  all_.apply(all_.links_.settings().own_id, change);
}

bool NameClaims::Claim::is_granted() {
  const auto is_first = [this](const std::string& name) {
    return *all_.first_on(name) == std::tie(name, stamp_, all_.links_.settings().own_id);
  };
  is_granted_ =
      is_granted_ || (all_.links_.all_applied(version_) && std::ranges::all_of(names_, is_first));
  return is_granted_;
}

std::string NameClaims::for_queue(const core::Namespace& ns, std::string_view name) {
  return claimed_name(ns, 'q', shown_name(name));
}

std::string NameClaims::for_exchange(const core::Namespace& ns, std::string_view name) {
  return claimed_name(ns, 'e', name);
}

const NameClaims::Entry* NameClaims::first_on(const std::string& name) const {
  const auto first = entries_.lower_bound({name, 0, 0});
  return first != entries_.end() && std::get<std::string>(*first) == name ? &*first : nullptr;
}

void NameClaims::apply(BrokerId peer, const peer::Change& change) {
  for (const std::string& name : change.claim().names()) {
    if (change.is_removal()) {
      entries_.erase({name, change.stamp(), peer});
    } else {
      entries_.emplace(name, change.stamp(), peer);
    }
  }
}

void NameClaims::forget(BrokerId peer) {
  std::erase_if(entries_, [=](const Entry& entry) { return std::get<2>(entry) == peer; });
}

void NameClaims::describe(peer::Packet& packet) const {
  for (const auto& [name, stamp, broker] : entries_) {
    if (broker != links_.settings().own_id) continue;
    peer::Change& change = *packet.add_changes();
    change.set_stamp(stamp);
    change.mutable_claim()->add_names(name);
  }
}

}  // namespace holler::engine
