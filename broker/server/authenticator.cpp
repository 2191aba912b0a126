#include "broker/server/authenticator.h"

#include <fmt/format.h>

#include <string>
#include <vector>

#include "broker/core/topic/topic.h"
#include "broker/net/socket.h"
#include "broker/server/broker.h"
#include "broker/server/password_checker.h"
#include "broker/server/shard.h"

namespace holler::server {

using core::Error;
using core::ErrorCode;
using core::Refusal;

Authenticator::Authenticator(Shard& shard, std::shared_ptr<const UserTable> roster)
    : shard_(shard),
      user_table_(std::move(roster)),
      timer_(shard.loop(), [this] { close_latecomers(); }) {}

void Authenticator::greet(Client& client, std::string_view certified_name) {
  const bool is_http = client.protocol_->logs_in_each_request;
  const Account* pass = user_table_->find(is_http ? "" : certified_name);
  if (pass == nullptr) pass = user_table_->find("");
  const Refusal refusal = pass == nullptr ? Refusal() : admit(client, *pass, /*by_password=*/false);
  if (client.account_ != nullptr) return;
  count_connection(client, nullptr);
  if (is_http) return;  // Its request may be a probe, which is always answered.
  if (refusal && (!pass->user.name.empty() || !user_table_->has_users())) {
    client.turn_away(*refusal);
  } else if (!shard_.broker().connection_limit().has_room_for_member()) {
    client.turn_away(refuse_as_full());
  } else {
    set_login_deadline(client);
  }
}

void Authenticator::set_login_deadline(const Client& client) {
  deadlines_.emplace_back(Clock::now() + shard_.settings().login_timeout, client.id());
  if (!timer_.running()) timer_.start(shard_.settings().login_timeout);
}

bool Authenticator::count_connection(Client& client, const Account* pass) {
  using Standing = ConnectionLimit::Standing;
  Standing standing = Standing::kMember;
  if (pass == nullptr) {
    standing = Standing::kPending;
  } else if (pass->user.name.empty() && user_table_->has_users()) {
    standing = Standing::kAnonymous;
  }
  const bool is_member = standing == Standing::kMember;
  if (is_member && client.slot_.standing() == standing) return true;
  const auto [has_room, victim] = shard_.broker().connection_limit().change(
      client.slot_, standing, is_member ? "" : client.connection_.peer_address().network(),
      {.shard = shard_.index(), .client = client.id()});
  if (victim) shard_.connection_setup().evict(*victim);
  return has_room;
}

void Authenticator::note_new_address(Client& client) { count_connection(client, client.account_); }

Error Authenticator::refuse_as_full() {
  shard_.broker().report_full();
  return {
      ErrorCode::kLimit,
      fmt::format("this broker takes {} connections; try again later, or raise --max-connections",
                  shard_.settings().max_connections)};
}

void Authenticator::close_latecomers() {
  const Clock::time_point now = Clock::now();
  for (; !deadlines_.empty() && deadlines_.front().first <= now; deadlines_.pop_front()) {
    Client* client = shard_.find(deadlines_.front().second);
    if (client == nullptr || client->account_ != nullptr) continue;
    client->turn_away(
        {ErrorCode::kTimeout,
         "no login came within " + core::format_duration(shard_.settings().login_timeout)});
  }
  if (!deadlines_.empty()) {
    timer_.start(std::chrono::ceil<core::Duration>(deadlines_.front().first - now));
  }
}

void Authenticator::log_in(Client& client, std::string_view user, std::string_view password) {
  if (!user_table_->has_users()) {
    client.session_->on_login(client.account_ == nullptr ? log_in_by_certificate(client, "")
                                                         : std::nullopt);
    return;
  }
  const Account* pass = user_table_->find(user);
  const bool is_decoy = pass == nullptr || pass->user.password_hash.empty() ||
                        password.size() > core::kMaxPasswordSize;
  Login login{.client = client.id(),
              .source = client.connection_.peer_address().network(),
              .user = std::string(user.substr(0, core::kMaxUserNameSize + 1)),
              .password = std::string(password.substr(0, core::kMaxPasswordSize + 1)),
              .hash = is_decoy ? user_table_->decoy_hash() : pass->user.password_hash,
              .is_decoy = is_decoy};
  if (shard_.broker().password_checker().check(std::move(login))) {
    client.session_->on_login(admit(client, *pass, /*by_password=*/true));
  } else {
    client.logging_in_ = true;
    client.set_budget(0);
  }
}

void Authenticator::read_answers() {
  for (const Login& login : shard_.broker().password_checker().take_answers(shard_.index())) {
    if (login.outcome != Login::Outcome::kRight) shard_.stats().login_failures.add();
    Client* client = shard_.find(login.client);
    if (client == nullptr || !client->is_open()) continue;
    client->logging_in_ = false;
    client->session_->on_login(conclude(*client, login));
    client->resume_later();
  }
}

Refusal Authenticator::conclude(Client& client, const Login& login) {
  if (login.outcome == Login::Outcome::kWrong) {
    return Error{ErrorCode::kAuth, "the user or the password is wrong"};
  }
  if (login.outcome == Login::Outcome::kGaveUp) {
    return Error{ErrorCode::kLimit,
                 "too many logins are waiting, or have failed from your "
                 "address; try again later"};
  }
  const Account* pass = user_table_->find(login.user);
  if (pass == nullptr || pass->user.password_hash != login.hash) {
    return Error{ErrorCode::kLimit, "the users have just been changed; try again"};
  }
  return admit(client, *pass, /*by_password=*/true);
}

Refusal Authenticator::log_in_by_certificate(Client& client, std::string_view user) {
  const Account* pass = user_table_->find(user);
  if (pass == nullptr) return Error{ErrorCode::kAuth, "the certificate names no user"};
  return admit(client, *pass, /*by_password=*/false);
}

void Authenticator::pass_on(Client& client, net::Stream stream) {
  const Account* pass = client.account_;
  set_account(client, nullptr);  // First, or the two would count as two connections.
  std::unique_ptr<Client> successor =
      std::make_unique<Client>(shard_, std::move(stream), *client.next_protocol_);
  successor->slot_ = std::move(client.slot_);
  if (pass == nullptr) {
    greet(*successor, "");
  } else if (const Refusal refusal = admit(*successor, *pass, client.by_password_)) {
    count_connection(*successor, nullptr);
    successor->turn_away(*refusal);
  }
  shard_.adopt(std::move(successor));
}

void Authenticator::log_out(Client& client) {
  const Account* anonymous = user_table_->find("");
  if (anonymous != nullptr && !admit(client, *anonymous, /*by_password=*/false)) return;
  if (client.account_ == nullptr) return;
  set_account(client, nullptr);
  count_connection(client, nullptr);
  apply_rights(client);
}

Refusal Authenticator::admit(Client& client, const Account& pass, bool by_password) {
  if (client.account_ != &pass) {
    if (!pass.take_connection()) {
      return Error{ErrorCode::kLimit, fmt::format("this user may have {} connections",
                                                  pass.user.rights.max_connections)};
    }
    if (!count_connection(client, &pass)) {
      --pass.usage->connections;
      client.found_broker_full_ |= pass.user.name.empty();
      return refuse_as_full();
    }
    set_account(client, &pass);
    --pass.usage->connections;  // It was counted twice.
    apply_rights(client);
  }
  client.by_password_ = by_password;
  return std::nullopt;
}

void Authenticator::set_account(Client& client, const Account* pass) {
  const Account* old = std::exchange(client.account_, pass);
  client.set_user(pass == nullptr ? nullptr : &pass->user);
  // The same user after a reload. To count anew would show other shards room that is not there.
  if (old != nullptr && pass != nullptr && old->usage == pass->usage) return;
  if (old != nullptr) {
    --old->usage->connections;
    old->usage->subscriptions -= client.counted_subscriptions_;
  }
  client.counted_subscriptions_ = 0;
  if (pass != nullptr) ++pass->usage->connections;
  count_subscriptions(client);
}

void Authenticator::count_subscriptions(Client& client) {
  if (client.account_ == nullptr) return;
  const std::size_t count = client.subscription_count() - client.is_subscribed(core::kRoom);
  client.account_->usage->subscriptions += count - client.counted_subscriptions_;
  client.counted_subscriptions_ = static_cast<std::uint32_t>(count);
}

void Authenticator::apply_rights(Client& client) {
  std::vector<std::pair<std::string, core::Tag>> lost;
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(client)) {
    if (!client.rights().may_subscribe(pattern)) lost.emplace_back(pattern, tag);
  }
  for (const auto& [pattern, tag] : lost) {
    client.unsubscribe(pattern, tag);
    client.sinks_.messages->on_revoked(pattern, tag);
  }
  if (client.storage_) client.storage_->apply_rights();
  client.session_->on_rights_changed();
}

void Authenticator::replace_user_table(std::shared_ptr<const UserTable> roster) {
  // The clients' passes point into it until they have new ones.
  const auto old = std::exchange(user_table_, std::move(roster));
  for (const auto& [id, client] : shard_.clients()) {
    if (client->account_ == nullptr) continue;
    const core::User& user = client->account_->user;
    const Account* pass = user_table_->find(user_table_->has_users() ? user.name : "");
    const bool is_void = pass == nullptr || (client->by_password_ && user_table_->has_users() &&
                                             pass->user.password_hash != user.password_hash);
    if (is_void) {
      client->mark_close_orderly();
      client->cut_off(user.name.empty() ? Error{ErrorCode::kDenied, "this broker now needs a login"}
                                        : Error{ErrorCode::kAuth,
                                                "this user or its password is no longer valid"});
      set_account(*client, nullptr);
    } else {
      client->by_password_ &= !pass->user.name.empty();
      if (user.name.empty() || pass->user.name.empty()) count_connection(*client, pass);
      set_account(*client, pass);
      apply_rights(*client);
    }
  }
}

}  // namespace holler::server
