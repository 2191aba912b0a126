#include "broker/server/connections/authenticator.h"

#include <fmt/format.h>

#include <cstddef>
#include <optional>
#include <string>

#include "broker/server/connections/client_table.h"

namespace holler::server {

using auth::Account;
using core::Error;
using core::ErrorCode;
using core::Refusal;

Authenticator::Authenticator(ShardContext& shard, ClientTable& clients, ConnectionLimit& limit,
                             auth::PasswordChecker& checker,
                             std::shared_ptr<const auth::UserTable> users)
    : shard_(shard),
      clients_(clients),
      connection_limit_(limit),
      password_checker_(checker),
      users_(std::move(users)),
      timer_(shard.loop, [this] { reject_late_logins(); }) {}

void Authenticator::admit_new(Client& client) {
  const bool is_per_request = client.protocol().logs_in_each_request;
  const Account* account = users_->find(is_per_request ? "" : client.certified_name());
  if (account == nullptr) account = users_->find("");
  const Refusal refusal =
      account == nullptr ? Refusal() : admit(client, *account, /*used_password=*/false);
  if (client.account() != nullptr) return;
  count_connection(client, nullptr);
  if (is_per_request) return;  // Its request may be a health check, which is always answered.
  if (refusal && (!account->name.empty() || !users_->has_users())) {
    client.reject(*refusal);
  } else if (!connection_limit_.has_room_for_login()) {
    client.reject(refuse_as_full());
  } else {
    login_deadlines_.emplace_back(Clock::now() + shard_.settings.login_timeout, client.id());
    timer_.start_if_idle(shard_.settings.login_timeout);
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
  const auto [has_room, victim] =
      connection_limit_.change(client.connection_slot(), status,
                               is_logged_in ? "" : client.connection().peer_address().network(),
                               {.shard = shard_.index, .client = client.id()});
  if (victim) clients_.evict(*victim);
  return has_room;
}

void Authenticator::on_address_changed(Client& client) {
  count_connection(client, client.account());
}

Error Authenticator::refuse_as_full() {
  connection_limit_.warn_full();
  return {
      ErrorCode::kLimit,
      fmt::format("this broker takes {} connections; try again later, or raise --max-connections",
                  shard_.settings.max_connections)};
}

void Authenticator::reject_late_logins() {
  const Clock::time_point now = Clock::now();
  for (; !login_deadlines_.empty() && login_deadlines_.front().first <= now;
       login_deadlines_.pop_front()) {
    Client* client = clients_.find(login_deadlines_.front().second);
    if (client == nullptr || client->account() != nullptr) continue;
    client->reject({ErrorCode::kTimeout, "no login came within " +
                                             core::format_duration(shard_.settings.login_timeout)});
  }
  if (!login_deadlines_.empty()) {
    timer_.start(std::chrono::ceil<core::Duration>(login_deadlines_.front().first - now));
  }
}

void Authenticator::log_in(Client& client, std::string_view user, std::string_view password) {
  if (!users_->has_users()) {
    client.protocol_session().on_login(
        client.account() == nullptr ? log_in_by_certificate(client, "") : std::nullopt);
    return;
  }
  const Account* account = users_->find(user);
  const bool is_decoy = account == nullptr || account->password_hash.empty() ||
                        password.size() > core::kMaxPasswordSize;
  auth::LoginAttempt attempt{
      .client = client.id(),
      .shard = shard_.index,
      .source = client.connection().peer_address().network(),
      .user = std::string(user.substr(0, core::kMaxUserNameSize + 1)),
      .password = std::string(password.substr(0, core::kMaxPasswordSize + 1)),
      .hash = is_decoy ? users_->decoy_hash() : account->password_hash,
      .is_decoy = is_decoy};
  if (password_checker_.check(std::move(attempt))) {
    client.protocol_session().on_login(admit(client, *account, /*used_password=*/true));
  } else {
    client.login_state().awaits_password_check = true;
    client.exhaust_budget();
  }
}

void Authenticator::read_results() {
  for (const auth::LoginAttempt& attempt : password_checker_.take_results(shard_.index)) {
    if (attempt.outcome != auth::LoginAttempt::Outcome::kAccepted) {
      shard_.stats.login_failures.add();
    }
    Client* client = clients_.find_open(attempt.client);
    if (client == nullptr) continue;
    client->login_state().awaits_password_check = false;
    client->protocol_session().on_login(finish_login(*client, attempt));
    client->resume_later();
  }
}

Refusal Authenticator::finish_login(Client& client, const auth::LoginAttempt& attempt) {
  if (attempt.outcome == auth::LoginAttempt::Outcome::kRejected) {
    return Error{ErrorCode::kAuth, "the user or the password is wrong"};
  }
  if (attempt.outcome == auth::LoginAttempt::Outcome::kTimedOut) {
    return Error{ErrorCode::kLimit,
                 "too many logins are waiting, or have failed from your address; try again later"};
  }
  const Account* account = users_->find(attempt.user);
  if (account == nullptr || account->password_hash != attempt.hash) {
    return Error{ErrorCode::kLimit, "the users have just been changed; try again"};
  }
  return admit(client, *account, /*used_password=*/true);
}

Refusal Authenticator::log_in_by_certificate(Client& client, std::string_view user) {
  const Account* account = users_->find(user);
  if (account == nullptr) return Error{ErrorCode::kAuth, "the certificate names no user"};
  return admit(client, *account, /*used_password=*/false);
}

void Authenticator::transfer(Client& from, Client& to) {
  const Account* account = from.account();
  set_account(from, nullptr);  // First, or the two would count as two connections.
  to.connection_slot() = std::move(from.connection_slot());
  if (account == nullptr) {
    admit_new(to);
  } else if (const Refusal refusal = admit(to, *account, from.login_state().used_password)) {
    count_connection(to, nullptr);
    to.reject(*refusal);
  }
}

void Authenticator::log_out(Client& client) {
  const Account* anonymous = users_->find("");
  if (anonymous != nullptr && !admit(client, *anonymous, /*used_password=*/false)) return;
  if (client.account() == nullptr) return;
  set_account(client, nullptr);
  count_connection(client, nullptr);
  client.apply_rights();
}

Refusal Authenticator::admit(Client& client, const Account& account, bool used_password) {
  if (client.account() != &account) {
    if (!account.take_connection()) {
      return Error{ErrorCode::kLimit, fmt::format("this user may have {} connections",
                                                  account.rights.max_connections)};
    }
    if (!count_connection(client, &account)) {
      --account.usage->connections;
      client.login_state().was_refused_as_full |= account.name.empty();
      return refuse_as_full();
    }
    set_account(client, &account);
    --account.usage->connections;  // take_connection() and set_account() both counted it.
    client.apply_rights();
  }
  client.login_state().used_password = used_password;
  return std::nullopt;
}

void Authenticator::set_account(Client& client, const Account* account) {
  const Account* old = client.account();
  client.set_account(account);
  // The same user after a reload. Counting it again would briefly show other shards free room.
  if (old != nullptr && account != nullptr && old->usage == account->usage) return;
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
  for (auto& [id, client] : clients_) {
    if (client.account() != nullptr) reassign_account(client, *client.account());
  }
}

void Authenticator::reassign_account(Client& client, const core::User& old_user) {
  const Account* account = users_->find(users_->has_users() ? old_user.name : "");
  ClientState& state = client.login_state();
  if (account == nullptr || (state.used_password && users_->has_users() &&
                             account->password_hash != old_user.password_hash)) {
    client.mark_close_orderly();
    client.cut_off(old_user.name.empty()
                       ? Error{ErrorCode::kDenied, "this broker now needs a login"}
                       : Error{ErrorCode::kAuth, "this user or its password is no longer valid"});
    return;
  }
  state.used_password &= !account->name.empty();
  if (old_user.name.empty() || account->name.empty()) count_connection(client, account);
  set_account(client, account);
  client.apply_rights();
}

}  // namespace holler::server
