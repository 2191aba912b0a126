#pragma once

#include <functional>
#include <memory>
#include <set>
#include <unordered_map>
#include <utility>

#include "broker/auth/password.h"
#include "broker/auth/user_table.h"
#include "broker/core/message/delivery.h"
#include "broker/net/events.h"

namespace holler::server {

// A client's login by a token. No table of users has its account, so this owns it.
struct TokenLogin {
  auth::Account account;
  auth::Token token;         // Its rights are worked out again after a reload.
  auth::LoginDigest digest;  // Recognises the same token in the client's next request.
};

// The token logins of one shard's clients, and when they end.
class TokenLogins {
 public:
  TokenLogins(net::Loop& loop, std::function<void(core::ClientId)> on_expired);

  TokenLogin* find(core::ClientId client) const;
  // Gives the client this login, or none if it is null, and returns the one that it had.
  std::unique_ptr<TokenLogin> exchange(core::ClientId client, std::unique_ptr<TokenLogin> login);

 private:
  void expire_due();
  void start_timer();

  const std::function<void(core::ClientId)> on_expired_;
  std::unordered_map<core::ClientId, std::unique_ptr<TokenLogin>> logins_;
  std::set<std::pair<auth::WallTime, core::ClientId>> expiries_;
  net::Timer timer_;
};

}  // namespace holler::server
