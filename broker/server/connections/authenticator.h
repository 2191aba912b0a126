#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "broker/auth/password_checker.h"
#include "broker/auth/user_table.h"
#include "broker/core/error.h"
#include "broker/net/events.h"
#include "broker/server/connections/connection_limit.h"
#include "broker/server/connections/namespace_admission.h"
#include "broker/server/connections/refusal_log.h"
#include "broker/server/connections/token_logins.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

class Client;
class ClientTable;

// Assigns accounts to one shard's clients, and withdraws them, at a login, a reload or a close. It
// also keeps the counts of connections up to date, for each user and for the broker.
class Authenticator {
 public:
  // What a client has shown. A certificate counts as nothing, since no reload can withdraw it.
  enum class Credential : std::uint8_t { kNone, kPassword, kSecret, kToken };

  struct ClientState {
    bool awaits_password_check : 1 = false;
    bool was_refused_as_full : 1 = false;
    bool is_overdue : 1 = false;  // Its time to log in ran out while its password waited.
    bool has_place : 1 = false;   // See NamespaceAdmission.
    Credential credential : 2 = Credential::kNone;
  };

  struct Parts {
    ShardContext& shard;
    ClientTable& clients;
    ConnectionLimit& connection_limit;
    auth::PasswordChecker& password_checker;
    NamespaceAdmission& namespaces;
  };

  Authenticator(const Parts& parts, std::shared_ptr<const auth::UserTable> users);

  const auth::UserTable& users() const { return *users_; }
  void replace_users(std::shared_ptr<const auth::UserTable> users);

  // A new client is the user that its certificate names, or else anonymous if that is allowed, or
  // else has a deadline to log in.
  void admit_new(Client& client);
  void log_in(Client& client, std::string_view user, std::string_view password);
  core::Refusal log_in_by_certificate(Client& client, std::string_view user);
  void log_out(Client& client);
  std::optional<core::Duration> token_time_left(const Client& client) const;
  core::Refusal renew_token(Client& client, std::string_view token);
  // Eviction goes by address, so the client is counted under its new one.
  void on_address_changed(Client& client);
  // Moves the login to the client that takes over the connection.
  void transfer(Client& from, Client& to);
  // Finishes the logins whose passwords have been checked.
  void read_results();
  core::Error refuse_as_full();

  // For a client that sends no more, while its password waits.
  void note_hang_up(const Client& client);
  // For a client that closes.
  void release(Client& client);

 private:
  using Clock = std::chrono::steady_clock;

  void check_password(Client& client, std::string_view user, std::string_view password);
  core::Refusal log_in_by_secret(Client& client, std::string_view user, std::string_view secret);
  core::Refusal log_in_by_token(Client& client, std::string_view user, std::string_view text,
                                bool keeps_namespace);
  // `user` is empty unless it is known to be one.
  core::Refusal count_failure(Client& client, core::Error error, std::string_view user = {});
  void expire_token(core::ClientId id);

  // `token` owns the account, if that is from a token.
  core::Refusal admit(Client& client, const auth::Account& account, Credential credential,
                      std::unique_ptr<TokenLogin> token = nullptr);
  // Puts the client into a namespace of the account that it is about to get.
  core::Refusal enter_namespace(Client& client, const auth::Account& account);
  void withdraw_account(Client& client);
  // Moves the client's usage to that account, which may be null.
  void set_account(Client& client, const auth::Account* account,
                   std::unique_ptr<TokenLogin> token = nullptr);
  // Tells the ConnectionLimit that the client now has that account, which may be null. False if
  // there is no room.
  bool count_connection(Client& client, const auth::Account* account);
  void reassign_account(Client& client);
  void reject_late_logins();
  void reject_as_late(Client& client) const;

  const Parts parts_;
  std::shared_ptr<const auth::UserTable> users_;
  TokenLogins tokens_;
  RefusalLog failure_log_{parts_.shard.settings.warn};
  std::deque<std::pair<Clock::time_point, core::ClientId>> login_deadlines_;
  net::Timer timer_;
};

}  // namespace holler::server
