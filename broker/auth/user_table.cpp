#include "broker/auth/user_table.h"

#include <algorithm>
#include <utility>

#include "broker/core/text/text.h"

namespace holler::auth {
namespace {

bool grants_anything(const core::Rights& rights) {
  return rights.may_monitor() || !rights.publish.empty() || !rights.subscribe.empty() ||
         !rights.queues.empty() || !rights.manage.empty() || !rights.presence.empty();
}

}  // namespace

bool take_one(std::atomic<std::size_t>& used, std::size_t max) {
  for (std::size_t seen = used; max == 0 || seen < max;) {
    if (used.compare_exchange_weak(seen, seen + 1)) return true;
  }
  return false;
}

bool Account::take_connection() const {
  return take_one(usage->connections, rights.max_connections);
}

bool Account::take_subscription() const {
  return take_one(usage->subscriptions, rights.max_subscriptions);
}

std::shared_ptr<Account::Usage> UserTable::Usages::of(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (by_name_.size() > 2 * size_at_last_sweep_) {
    std::erase_if(by_name_, [](const auto& each) { return each.second.expired(); });
    size_at_last_sweep_ = by_name_.size();
  }
  std::weak_ptr<Account::Usage>& known = by_name_[name];
  std::shared_ptr<Account::Usage> usage = known.lock();
  if (!usage) known = usage = std::make_shared<Account::Usage>();
  return usage;
}

UserTable::UserTable(Access access, const UserTable* previous)
    : access_(std::move(access)),
      has_users_(access_.has_logins()),
      usages_(previous == nullptr ? std::make_shared<Usages>() : previous->usages_) {
  for (const core::NamespaceSettings& each : access_.namespaces) namespaces_.insert(each.name);
  if (!has_users_ && !access_.anonymous) access_.anonymous = {.rights = core::Rights::all()};
  if (access_.anonymous) access_.users.push_back(std::move(*access_.anonymous));
  for (core::User& user : std::exchange(access_.users, {})) {
    if (decoy_hash_.empty()) decoy_hash_ = user.password_hash;
    Account& account = accounts_[user.name];
    account = account_of(std::move(user));
  }
}

const Account* UserTable::find(std::string_view name) const {
  const auto found = accounts_.find(name);
  return found == accounts_.end() ? nullptr : &found->second;
}

Account UserTable::account_of(core::User user) const {
  std::shared_ptr<Account::Usage> usage = usages_->of(user.name);
  return {std::move(user), std::move(usage)};
}

core::Refusal UserTable::account_for(const Token& token, WallTime now, Account& account) const {
  if (auto refusal = check_token(token, access_.tokens, now)) return refusal;
  core::User user{.name = token.user, .rights = token.rights, .is_from_token = true};
  std::vector<std::string> roles = token.roles;
  if (roles.empty() && !grants_anything(token.rights)) {
    if (access_.tokens.default_role.empty()) {
      return core::Error{core::ErrorCode::kAuth, "the token names no role, and has no grants"};
    }
    roles = {access_.tokens.default_role};
  }
  for (const std::string& name : roles) {
    const auto role = access_.roles.find(name);
    // Going on without it would also drop what it denies.
    if (role == access_.roles.end()) {
      return core::Error{core::ErrorCode::kAuth, "the token names the role " + core::quote(name) +
                                                     ", which the broker does not have"};
    }
    user.rights.add(role->second);
  }
  user.rights.fill_in(user.name);
  if (!token.namespaces.empty()) user.namespaces = token.namespaces;
  std::erase_if(user.namespaces, [this](const std::string& name) {
    return name != core::kEveryNamespace && !namespaces_.contains(name);
  });
  if (user.namespaces.empty()) {
    return core::Error{core::ErrorCode::kAuth, "the token names no namespace that the broker has"};
  }
  account = account_of(std::move(user));
  return std::nullopt;
}

}  // namespace holler::auth
