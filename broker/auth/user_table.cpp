#include "broker/auth/user_table.h"

#include <utility>

namespace holler::auth {
namespace {

bool take_one(std::atomic<std::size_t>& used, std::size_t max) {
  for (std::size_t seen = used; max == 0 || seen < max;) {
    if (used.compare_exchange_weak(seen, seen + 1)) return true;
  }
  return false;
}

}  // namespace

bool Account::take_connection() const {
  return take_one(usage->connections, rights.max_connections);
}

bool Account::take_subscription() const {
  return take_one(usage->subscriptions, rights.max_subscriptions);
}

UserTable::UserTable(core::Access access, const UserTable* previous) {
  if (access.users.empty() && !access.anonymous) access.anonymous = core::Rights::all();
  if (access.anonymous) access.users.push_back({.rights = std::move(*access.anonymous)});
  for (core::User& user : access.users) {
    if (decoy_hash_.empty()) decoy_hash_ = user.password_hash;
    const Account* earlier = previous == nullptr ? nullptr : previous->find(user.name);
    Account& account = accounts_[user.name];
    account = {std::move(user),
               earlier == nullptr ? std::make_shared<Account::Usage>() : earlier->usage};
  }
}

const Account* UserTable::find(std::string_view name) const {
  const auto found = accounts_.find(name);
  return found == accounts_.end() ? nullptr : &found->second;
}

}  // namespace holler::auth
