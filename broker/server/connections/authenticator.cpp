#include "broker/server/connections/authenticator.h"

#include <fmt/format.h>

#include <cstddef>
#include <optional>
#include <string>

#include "broker/auth/secret.h"
#include "broker/core/text/text.h"
#include "broker/server/connections/client_table.h"
#include "client/common/token.h"

namespace holler::server {

using auth::Account;
using core::Error;
using core::ErrorCode;
using core::Refusal;

namespace {

// About what checking a signature takes, as session::FlowControl counts work.
constexpr std::size_t kTokenWork = 256 * core::kKiB;

Error wrong_login() { return {ErrorCode::kAuth, "the user or the password is wrong"}; }

bool is_same_user(const Account* one, const Account* other) {
  return one != nullptr && other != nullptr && one->usage == other->usage;
}

}  // namespace

Authenticator::Authenticator(const Parts& parts, std::shared_ptr<const auth::UserTable> users)
    : parts_(parts),
      users_(std::move(users)),
      tokens_(parts.shard.loop, [this](core::ClientId id) { expire_token(id); }),
      timer_(parts.shard.loop, [this] { reject_late_logins(); }) {}

void Authenticator::admit_new(Client& client) {
  const bool is_per_request = client.protocol().logs_in_each_request;
  const Account* account = users_->find(is_per_request ? "" : client.certified_name());
  if (account == nullptr) account = users_->find("");
  const Refusal refusal =
      account == nullptr ? Refusal() : admit(client, *account, Credential::kNone);
  if (client.account() != nullptr) return;
  count_connection(client, nullptr);
  if (is_per_request) return;  // Its request may be a health check, which is always answered.
  if (refusal && (!account->name.empty() || !users_->has_users())) {
    client.reject(*refusal);
  } else if (!parts_.connection_limit.has_room_for_login()) {
    client.reject(refuse_as_full());
  } else {
    login_deadlines_.emplace_back(Clock::now() + parts_.shard.settings.login_timeout, client.id());
    timer_.start_if_idle(parts_.shard.settings.login_timeout);
  }
}

bool Authenticator::count_connection(Client& client, const Account* account) {
  using Status = ConnectionLimit::Status;
  Status status = Status::kLoggedIn;
  if (account == nullptr) {
    status = Status::kPending;
  } else if (account->name.empty() && users_->has_users()) {
    status = Status::kAnonymous;
  }
  const bool is_logged_in = status == Status::kLoggedIn;
  if (is_logged_in && client.connection_slot().status() == status) return true;
  const auto [has_room, victim] = parts_.connection_limit.change(
      client.connection_slot(), status,
      is_logged_in ? "" : client.connection().peer_address().network(),
      {.shard = parts_.shard.index, .client = client.id()});
  if (victim) parts_.clients.evict(*victim);
  return has_room;
}

void Authenticator::on_address_changed(Client& client) {
  count_connection(client, client.account());
}

Error Authenticator::refuse_as_full() {
  parts_.connection_limit.warn_full();
  return {
      ErrorCode::kLimit,
      fmt::format("this broker takes {} connections; try again later, or raise --max-connections",
                  parts_.shard.settings.max_connections)};
}

void Authenticator::reject_late_logins() {
  const Clock::time_point now = Clock::now();
  for (; !login_deadlines_.empty() && login_deadlines_.front().first <= now;
       login_deadlines_.pop_front()) {
    Client* client = parts_.clients.find(login_deadlines_.front().second);
    if (client == nullptr || client->account() != nullptr) continue;
    client->login_state().is_overdue = true;
    if (!client->login_state().awaits_password_check) reject_as_late(*client);
  }
  if (!login_deadlines_.empty()) {
    timer_.start(std::chrono::ceil<core::Duration>(login_deadlines_.front().first - now));
  }
}

void Authenticator::reject_as_late(Client& client) const {
  client.reject(
      {ErrorCode::kTimeout,
       "no login came within " + core::format_duration(parts_.shard.settings.login_timeout)});
}

// The form of the password chooses the check, so that its time says nothing about the user.
void Authenticator::log_in(Client& client, std::string_view user, std::string_view password) {
  Refusal refusal;
  if (!users_->has_users()) {
    if (client.account() == nullptr) refusal = log_in_by_certificate(client, "");
  } else if (!users_->token_keys().empty() && has_token_form(password)) {
    refusal = log_in_by_token(client, user, password, /*keeps_namespace=*/false);
  } else if (user.empty() ||
             (password.size() > core::kMaxPasswordSize && has_token_form(password))) {
    refusal = count_failure(
        client,
        {ErrorCode::kAuth, users_->token_keys().empty()
                               ? "this broker takes no tokens, so log in with a user and a password"
                               : "this is no token, and a password needs a user"});
  } else if (auth::looks_like_secret(password)) {
    refusal = log_in_by_secret(client, user, password);
  } else if (users_->decoy_hash().empty()) {
    refusal = count_failure(client, wrong_login());
  } else {
    check_password(client, user, password);
    return;
  }
  client.protocol_session().on_login(refusal);
}

void Authenticator::check_password(Client& client, std::string_view user,
                                   std::string_view password) {
  const Account* account = users_->find(user);
  const bool is_decoy = account == nullptr || account->password_hash.empty() ||
                        password.size() > core::kMaxPasswordSize;
  auth::LoginAttempt attempt{
      .client = client.id(),
      .shard = parts_.shard.index,
      .source = client.connection().peer_address().network(),
      .user = std::string(user.substr(0, core::kMaxUserNameSize + 1)),
      .password = std::string(password.substr(0, core::kMaxPasswordSize + 1)),
      .hash = is_decoy ? users_->decoy_hash() : account->password_hash,
      .is_decoy = is_decoy};
  if (parts_.password_checker.check(std::move(attempt))) {
    client.protocol_session().on_login(admit(client, *account, Credential::kPassword));
  } else {
    client.login_state().awaits_password_check = true;
    client.exhaust_budget();
  }
}

void Authenticator::read_results() {
  for (const auth::LoginAttempt& attempt :
       parts_.password_checker.take_results(parts_.shard.index)) {
    if (!attempt.is_accepted) parts_.shard.stats.login_failures.add();
    Client* client = parts_.clients.find_open(attempt.client);
    if (client == nullptr) continue;
    client->login_state().awaits_password_check = false;
    const Account* account = users_->find(attempt.user);
    if (!attempt.is_accepted) {
      client->protocol_session().on_login(wrong_login());
    } else if (account == nullptr || account->password_hash != attempt.hash) {
      log_in(*client, attempt.user, attempt.password);  // The users were reloaded meanwhile.
    } else {
      client->protocol_session().on_login(admit(*client, *account, Credential::kPassword));
    }
    const ClientState state = client->login_state();
    if (state.is_overdue && client->account() == nullptr && !state.awaits_password_check) {
      reject_as_late(*client);
    }
    client->resume_later();
  }
}

Refusal Authenticator::log_in_by_secret(Client& client, std::string_view user,
                                        std::string_view secret) {
  const Account* account = users_->find(user);
  if (!auth::verify_secret(account == nullptr ? "" : account->secret_hash, secret)) {
    return count_failure(client, wrong_login(), account == nullptr ? "" : user);
  }
  return admit(client, *account, Credential::kSecret);
}

Refusal Authenticator::log_in_by_token(Client& client, std::string_view user, std::string_view text,
                                       bool keeps_namespace) {
  const auth::WallTime now = std::chrono::system_clock::now();
  const auth::LoginDigest digest = auth::digest_login(user, {}, text);
  if (const TokenLogin* last = tokens_.find(client.id());
      last != nullptr && last->digest == digest && now < last->token.expires) {
    return std::nullopt;
  }
  client.spend(kTokenWork);
  auto login = std::make_unique<TokenLogin>(TokenLogin{.digest = digest});
  const Account& account = login->account;
  Refusal refusal = auth::read_token(text, users_->token_keys(), login->token);
  if (!refusal && !user.empty() && user != login->token.user) {
    refusal = {ErrorCode::kAuth, "the token is for another user; give the one that is its sub"};
  }
  if (!refusal) refusal = users_->account_for(login->token, now, login->account);
  if (!refusal && keeps_namespace && !account.belongs_to(client.routes().shared)) {
    refusal = {ErrorCode::kAuth, "the token is not for this connection's namespace"};
  }
  if (refusal) return count_failure(client, std::move(*refusal), login->token.user);
  return admit(client, account, Credential::kToken, std::move(login));
}

// Tokens and secrets cannot be guessed, so a failure delays nobody.
Refusal Authenticator::count_failure(Client& client, Error error, std::string_view user) {
  parts_.shard.stats.login_failures.add();
  failure_log_.write(fmt::format("login failed from {}{}: {}",
                                 client.connection().peer_address().network(),
                                 user.empty() ? "" : " for " + core::quote(user), error.text));
  return error;
}

std::optional<core::Duration> Authenticator::token_time_left(const Client& client) const {
  const TokenLogin* login = tokens_.find(client.id());
  if (login == nullptr) return std::nullopt;
  const auto left = login->token.expires - std::chrono::system_clock::now();
  return std::max(std::chrono::floor<core::Duration>(left), core::Duration::zero());
}

Refusal Authenticator::renew_token(Client& client, std::string_view token) {
  if (client.login_state().credential != Credential::kToken || client.account() == nullptr) {
    return Error{ErrorCode::kAuth, "this connection did not log in with a token"};
  }
  const std::string user = client.account()->name;
  return log_in_by_token(client, user, token, /*keeps_namespace=*/true);
}

void Authenticator::expire_token(core::ClientId id) {
  Client& client = *parts_.clients.find(id);
  if (client.protocol_session().is_between_logins()) {
    log_out(client);
  } else {
    client.mark_close_orderly();
    client.reject({ErrorCode::kAuth, "the token has expired"});
  }
}

Refusal Authenticator::log_in_by_certificate(Client& client, std::string_view user) {
  const Account* account = users_->find(user);
  if (account == nullptr) return Error{ErrorCode::kAuth, "the certificate names no user"};
  return admit(client, *account, Credential::kNone);
}

void Authenticator::transfer(Client& from, Client& to) {
  const Account* account = from.account();
  std::unique_ptr<TokenLogin> token = tokens_.exchange(from.id(), nullptr);
  if (from.login_state().has_place) to.set_wanted_namespace(from.routes().shared.name);
  if (account == nullptr) to.set_wanted_namespace(from.wanted_namespace());
  withdraw_account(from);  // First, or the two would count as two connections.
  to.connection_slot() = std::move(from.connection_slot());
  if (account == nullptr) {
    admit_new(to);
  } else if (auto refusal = admit(to, *account, from.login_state().credential, std::move(token))) {
    count_connection(to, nullptr);
    to.reject(*refusal);
  }
}

void Authenticator::log_out(Client& client) {
  client.set_wanted_namespace({});
  const Account* anonymous = users_->find("");
  if (anonymous != nullptr && !admit(client, *anonymous, Credential::kNone)) return;
  if (client.account() == nullptr) return;
  withdraw_account(client);
  count_connection(client, nullptr);
  client.apply_rights();
}

void Authenticator::note_hang_up(const Client& client) {
  parts_.password_checker.note_hang_up(client.id());
}

void Authenticator::release(Client& client) {
  if (client.login_state().awaits_password_check) parts_.password_checker.cancel(client.id());
  withdraw_account(client);
}

void Authenticator::withdraw_account(Client& client) {
  NamespaceAdmission::release_place(client);
  set_account(client, nullptr);
}

Refusal Authenticator::admit(Client& client, const Account& account, Credential credential,
                             std::unique_ptr<TokenLogin> token) {
  if (client.account() != &account) {
    const bool is_new_user = !is_same_user(client.account(), &account);
    if (is_new_user && !account.take_connection()) {
      return Error{ErrorCode::kLimit, fmt::format("this user may have {} connections",
                                                  account.rights.max_connections)};
    }
    Refusal refusal;
    if (!count_connection(client, &account)) {
      client.login_state().was_refused_as_full |= account.name.empty();
      refusal = refuse_as_full();
    } else if (refusal = enter_namespace(client, account); refusal) {
      count_connection(client, client.account());
    } else {
      set_account(client, &account, std::move(token));
    }
    if (is_new_user) --account.usage->connections;  // Only set_account() counts it for good.
    if (refusal) return refusal;
    client.apply_rights();
  }
  client.login_state().credential = credential;
  return std::nullopt;
}

Refusal Authenticator::enter_namespace(Client& client, const Account& account) {
  if (is_same_user(client.account(), &account) && account.belongs_to(client.routes().shared)) {
    return std::nullopt;
  }
  core::Namespace* wanted = nullptr;
  const std::string name(client.wanted_namespace());
  if (auto refusal = parts_.namespaces.find(account, name, wanted)) return refusal;
  if (client.protocol().chooses_namespace) {
    NamespaceAdmission::move_without_place(client, *wanted);
  } else if (auto refusal = NamespaceAdmission::place(client, *wanted)) {
    return refusal;
  }
  client.set_wanted_namespace({});
  return std::nullopt;
}

void Authenticator::set_account(Client& client, const Account* account,
                                std::unique_ptr<TokenLogin> token) {
  const Account* old = client.account();
  const auto owner_of_old = tokens_.exchange(client.id(), std::move(token));
  client.set_account(account);
  // After a reload or a new token. Counting it again would briefly show other shards free room.
  if (is_same_user(old, account)) return;
  const std::size_t subscriptions = client.limited_subscriptions();
  if (old != nullptr) {
    --old->usage->connections;
    old->usage->subscriptions -= subscriptions;
  }
  if (account != nullptr) {
    ++account->usage->connections;
    account->usage->subscriptions += subscriptions;
  }
}

void Authenticator::replace_users(std::shared_ptr<const auth::UserTable> users) {
  // The clients point into the old table until they have their new accounts.
  const auto old = std::exchange(users_, std::move(users));
  for (auto& [id, client] : parts_.clients) {
    if (client.account() != nullptr) reassign_account(client);
  }
}

void Authenticator::reassign_account(Client& client) {
  const Account& old = *client.account();
  ClientState& state = client.login_state();
  if (!users_->has_users()) state.credential = Credential::kNone;
  const Account* account = users_->find(users_->has_users() ? old.name : "");
  std::unique_ptr<TokenLogin> token;
  Refusal refusal;
  if (state.credential == Credential::kToken) {
    token = std::make_unique<TokenLogin>(*tokens_.find(client.id()));
    account = &token->account;
    refusal = users_->account_for(token->token, std::chrono::system_clock::now(), token->account);
  } else if (account == nullptr && old.name.empty()) {
    refusal = {ErrorCode::kDenied, "this broker now needs a login"};
  } else if (account == nullptr ||
             (state.credential == Credential::kPassword &&
              account->password_hash != old.password_hash) ||
             (state.credential == Credential::kSecret && account->secret_hash != old.secret_hash)) {
    refusal = {ErrorCode::kAuth, "this user or its password is no longer valid"};
  }
  if (!refusal && !account->belongs_to(client.routes().shared)) {
    refusal = {ErrorCode::kDenied, "this user no longer belongs to this namespace"};
  }
  if (refusal) {
    client.mark_close_orderly();
    client.cut_off(*refusal);
    return;
  }
  if (old.name.empty() || account->name.empty()) count_connection(client, account);
  set_account(client, account, std::move(token));
  client.apply_rights();
}

}  // namespace holler::server
