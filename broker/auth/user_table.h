#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker/auth/access.h"
#include "broker/core/access.h"

namespace holler::auth {

// A user, and how much of its caps it uses on all shards together.
struct Account : core::User {
  struct Usage {
    std::atomic<std::size_t> connections = 0;
    std::atomic<std::size_t> subscriptions = 0;
  };

  // Counts one more connection, unless that would pass the cap.
  bool take_connection() const;
  // The same for a subscription.
  bool take_subscription() const;

  std::shared_ptr<Usage> usage;  // Accounts with the same name share it.
};

// Adds one to `used`, unless that would take it above `max`. A `max` of 0 is no cap.
bool take_one(std::atomic<std::size_t>& used, std::size_t max);

// The users and their rights. All shards share one table, and a reload replaces it.
class UserTable {
 public:
  // Usage carries over from `previous`, which may be null.
  UserTable(Access access, const UserTable* previous);

  // A user of the file, or null. The empty name is that of the anonymous user.
  const Account* find(std::string_view name) const;
  // Fills in the account of a token that has been read, if that is valid now.
  core::Refusal account_for(const Token& token, WallTime now, Account& account) const;

  // Whether anyone can log in.
  bool has_users() const { return has_users_; }
  const std::vector<TokenKey>& token_keys() const { return access_.tokens.keys; }
  // The hash of some user's password, or empty if none has one. Checking an unknown name against it
  // takes as long as a known one.
  const std::string& decoy_hash() const { return decoy_hash_; }

 private:
  // The Usage of each name that an account has.
  class Usages {
   public:
    std::shared_ptr<Account::Usage> of(const std::string& name);

   private:
    std::mutex mutex_;
    std::map<std::string, std::weak_ptr<Account::Usage>> by_name_;
    std::size_t size_at_last_sweep_ = 0;
  };

  Account account_of(core::User user) const;

  Access access_;  // Without its users.
  const bool has_users_;
  const std::shared_ptr<Usages> usages_;
  std::map<std::string, Account, std::less<>> accounts_;
  std::set<std::string_view> namespaces_{core::kRootNamespaceName};
  std::string decoy_hash_;
};

}  // namespace holler::auth
