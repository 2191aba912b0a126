#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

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

  std::shared_ptr<Usage> usage;
};

// The users and their rights. All shards share one table, and a reload replaces it.
class UserTable {
 public:
  // Usage carries over from `previous`, which may be null.
  UserTable(core::Access access, const UserTable* previous);

  // Null if there is no such user. The empty name is that of the anonymous user.
  const Account* find(std::string_view name) const;
  bool has_users() const { return accounts_.size() > (accounts_.contains("") ? 1U : 0U); }
  // The hash of some user. Checking an unknown name against it takes as long as a known one.
  const std::string& decoy_hash() const { return decoy_hash_; }

 private:
  std::map<std::string, Account, std::less<>> accounts_;
  std::string decoy_hash_;
};

}  // namespace holler::auth
