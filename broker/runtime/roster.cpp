#include "broker/runtime/roster.h"

#include <utility>

namespace holler::runtime {
namespace {

bool take_one(std::atomic<std::size_t>& used, std::size_t most) {
  for (std::size_t seen = used; most == 0 || seen < most;) {
    if (used.compare_exchange_weak(seen, seen + 1)) return true;
  }
  return false;
}

}  // namespace

bool Pass::take_connection() const {
  return take_one(usage->connections, user.rights.max_connections);
}

bool Pass::take_subscription() const {
  return take_one(usage->subscriptions, user.rights.max_subscriptions);
}

Roster::Roster(core::Access access, const Roster* previous) {
  if (access.users.empty() && !access.anonymous) access.anonymous = core::Rights::all();
  if (access.anonymous) access.users.push_back({.rights = std::move(*access.anonymous)});
  for (core::User& user : access.users) {
    if (decoy_hash_.empty()) decoy_hash_ = user.password_hash;
    const Pass* earlier = previous == nullptr ? nullptr : previous->find(user.name);
    Pass& pass = passes_[user.name];
    pass = {std::move(user), earlier == nullptr ? std::make_shared<Pass::Usage>() : earlier->usage};
  }
}

const Pass* Roster::find(std::string_view name) const {
  const auto found = passes_.find(name);
  return found == passes_.end() ? nullptr : &found->second;
}

}  // namespace holler::runtime
