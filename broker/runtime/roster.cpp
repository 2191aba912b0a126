#include "broker/runtime/roster.h"

#include <utility>

namespace holler::runtime {

bool Pass::take_connection() const {
  const std::size_t most = user.rights.max_connections;
  if (++usage->connections <= most || most == 0) return true;
  --usage->connections;
  return false;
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
