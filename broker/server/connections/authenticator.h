#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>

#include "broker/auth/password_checker.h"
#include "broker/auth/user_table.h"
#include "broker/core/error.h"
#include "broker/net/events.h"
#include "broker/server/connections/connection_limit.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

class Client;
class ClientTable;

// Assigns accounts to one shard's clients, and withdraws them, at a login, a reload or a close. It
// also keeps the counts of connections up to date, for each user and for the broker.
class Authenticator {
 public:
  struct ClientState {
    bool awaits_password_check : 1 = false;
    bool used_password : 1 = false;
    bool was_refused_as_full : 1 = false;
  };

  Authenticator(ShardContext& shard, ClientTable& clients, ConnectionLimit& limit,
                auth::PasswordChecker& checker, std::shared_ptr<const auth::UserTable> users);

  const auth::UserTable& users() const { return *users_; }
  void replace_users(std::shared_ptr<const auth::UserTable> users);

  // A new client is the user that its certificate names, or else anonymous if that is allowed, or
  // else has a deadline to log in.
  void admit_new(Client& client);
  void log_in(Client& client, std::string_view user, std::string_view password);
  core::Refusal log_in_by_certificate(Client& client, std::string_view user);
  void log_out(Client& client);
  // Eviction goes by address, so the client is counted under its new one.
  void on_address_changed(Client& client);
  // Moves the login to the client that takes over the connection.
  void transfer(Client& from, Client& to);
  // Finishes the logins whose passwords have been checked.
  void read_results();
  core::Error refuse_as_full();

  // Moves the client's usage to that account, which may be null.
  static void set_account(Client& client, const auth::Account* account);

 private:
  using Clock = std::chrono::steady_clock;

  core::Refusal finish_login(Client& client, const auth::LoginAttempt& attempt);
  core::Refusal admit(Client& client, const auth::Account& account, bool used_password);
  // Tells the ConnectionLimit that the client now has that account, which may be null. False if
  // there is no room.
  bool count_connection(Client& client, const auth::Account* account);
  void reassign_account(Client& client, const core::User& old_user);
  void reject_late_logins();

  ShardContext& shard_;
  ClientTable& clients_;
  ConnectionLimit& connection_limit_;
  auth::PasswordChecker& password_checker_;
  std::shared_ptr<const auth::UserTable> users_;
  std::deque<std::pair<Clock::time_point, core::ClientId>> login_deadlines_;
  net::Timer timer_;
};

}  // namespace holler::server
