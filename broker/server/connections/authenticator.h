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
#include "broker/server/shards/per_shard.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

class Client;
class ClientTable;

// Gives one shard's clients their accounts, and takes them away: at a login, a reload or a close.
// It keeps the counts of connections, for each user and for the broker, in step.
class Authenticator {
 public:
  struct ClientState {
    bool awaits_password_check : 1 = false;
    bool used_password : 1 = false;
    bool found_broker_full : 1 = false;
  };

  Authenticator(ShardContext& shard, ClientTable& clients, PerShard<ClientTable> all_clients,
                ConnectionLimit& limit, auth::PasswordChecker& checker,
                std::shared_ptr<const auth::UserTable> users);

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
  // Counts the client as one with that account, which may be null. False if there is no room.
  bool count_connection(Client& client, const auth::Account* account);
  void reload(Client& client, const core::User& old_user);
  void close_expired();

  const ShardContext& shard_;
  Counter& failures_;
  ClientTable& clients_;
  const PerShard<ClientTable> all_clients_;
  ConnectionLimit& limit_;
  auth::PasswordChecker& checker_;
  std::shared_ptr<const auth::UserTable> users_;
  std::deque<std::pair<Clock::time_point, core::ClientId>> deadlines_;
  net::Timer timer_;
};

}  // namespace holler::server
