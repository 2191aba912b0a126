#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/access.h"

namespace holler::server {

// A user, and how much of its caps it uses on all shards together.
struct Account {
  struct Usage {
    std::atomic<std::size_t> connections = 0;
    std::atomic<std::size_t> subscriptions = 0;
  };

  // Counts one more connection, unless that would pass the cap.
  bool take_connection() const;
  // The same for a subscription.
  bool take_subscription() const;

  core::User user;
  std::shared_ptr<Usage> usage;
};

// Who may come in. All shards share one, and a reload replaces it.
class UserTable {
 public:
  // Usage carries over from `previous`, which may be null.
  UserTable(core::Access access, const UserTable* previous);

  // Null if there is no such user. The empty name is that of whoever has not logged in.
  const Account* find(std::string_view name) const;
  bool has_users() const { return accounts_.size() > (accounts_.contains("") ? 1U : 0U); }
  // Some user's hash, for taking as long over a name that has none.
  const std::string& decoy_hash() const { return decoy_hash_; }

 private:
  std::map<std::string, Account, std::less<>> accounts_;
  std::string decoy_hash_;
};

}  // namespace holler::server
