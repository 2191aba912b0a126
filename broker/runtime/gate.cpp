#include "broker/runtime/gate.h"

#include <fmt/format.h>

#include <string>
#include <vector>

#include "broker/core/topic.h"
#include "broker/net/socket.h"
#include "broker/runtime/broker.h"
#include "broker/runtime/doorman.h"
#include "broker/runtime/shard.h"

namespace holler::runtime {

using core::Error;
using core::ErrorCode;
using core::Refusal;

Gate::Gate(Shard& shard, std::shared_ptr<const Roster> roster)
    : shard_(shard),
      roster_(std::move(roster)),
      timer_(shard.loop(), [this] { close_latecomers(); }) {}

void Gate::greet(Client& client, std::string_view certified_name) {
  const bool is_http = client.protocol_.logs_in_each_request;
  const Pass* pass = roster_->find(is_http ? "" : certified_name);
  if (pass == nullptr) pass = roster_->find("");
  const Refusal refusal = pass == nullptr ? Refusal() : admit(client, *pass, /*by_password=*/false);
  if (client.pass_ != nullptr) return;
  count_connection(client, nullptr);
  if (is_http) return;  // Its request may be a probe, which is always answered.
  if (refusal && (!pass->user.name.empty() || !roster_->has_users())) {
    client.turn_away(*refusal);
  } else if (!shard_.broker().connection_limit().has_room_for_member()) {
    client.turn_away(refuse_as_full());
  } else {
    set_login_deadline(client);
  }
}

void Gate::set_login_deadline(const Client& client) {
  deadlines_.emplace_back(Clock::now() + shard_.settings().login_timeout, client.id());
  if (!timer_.running()) timer_.start(shard_.settings().login_timeout);
}

bool Gate::count_connection(Client& client, const Pass* pass) {
  using Standing = ConnectionLimit::Standing;
  Standing standing = Standing::kMember;
  if (pass == nullptr) {
    standing = Standing::kPending;
  } else if (pass->user.name.empty() && roster_->has_users()) {
    standing = Standing::kAnonymous;
  }
  const bool is_member = standing == Standing::kMember;
  if (is_member && client.slot_.standing() == standing) return true;
  const auto [has_room, victim] = shard_.broker().connection_limit().change(
      client.slot_, standing, is_member ? "" : client.connection_.peer_address().network(),
      {.shard = shard_.index(), .client = client.id()});
  if (victim) shard_.entrance().evict(*victim);
  return has_room;
}

void Gate::note_new_address(Client& client) { count_connection(client, client.pass_); }

Error Gate::refuse_as_full() {
  shard_.broker().report_full();
  return {
      ErrorCode::kLimit,
      fmt::format("this broker takes {} connections; try again later, or raise --max-connections",
                  shard_.settings().max_connections)};
}

void Gate::close_latecomers() {
  const Clock::time_point now = Clock::now();
  for (; !deadlines_.empty() && deadlines_.front().first <= now; deadlines_.pop_front()) {
    Client* client = shard_.find(deadlines_.front().second);
    if (client == nullptr || client->pass_ != nullptr) continue;
    client->turn_away(
        {ErrorCode::kTimeout,
         "no login came within " + core::format_duration(shard_.settings().login_timeout)});
  }
  if (!deadlines_.empty()) {
    timer_.start(std::chrono::ceil<core::Duration>(deadlines_.front().first - now));
  }
}

void Gate::log_in(Client& client, std::string_view user, std::string_view password) {
  if (!roster_->has_users()) {
    client.on_login(client.pass_ == nullptr ? log_in_by_certificate(client, "") : std::nullopt);
    return;
  }
  const Pass* pass = roster_->find(user);
  const bool is_decoy = pass == nullptr || pass->user.password_hash.empty() ||
                        password.size() > core::kMaxPasswordSize;
  Login login{.client = client.id(),
              .source = client.connection_.peer_address().network(),
              .user = std::string(user.substr(0, core::kMaxUserNameSize + 1)),
              .password = std::string(password.substr(0, core::kMaxPasswordSize + 1)),
              .hash = is_decoy ? roster_->decoy_hash() : pass->user.password_hash,
              .is_decoy = is_decoy};
  if (shard_.broker().doorman().check(std::move(login))) {
    client.on_login(admit(client, *pass, /*by_password=*/true));
  } else {
    client.logging_in_ = true;
    client.work_left_ = 0;
  }
}

void Gate::read_answers() {
  for (const Login& login : shard_.broker().doorman().take_answers(shard_.index())) {
    if (login.outcome != Login::Outcome::kRight) shard_.stats().login_failures.add();
    Client* client = shard_.find(login.client);
    if (client == nullptr || !client->is_open()) continue;
    client->logging_in_ = false;
    client->on_login(conclude(*client, login));
    client->resume_later();
  }
}

Refusal Gate::conclude(Client& client, const Login& login) {
  if (login.outcome == Login::Outcome::kWrong) {
    return Error{ErrorCode::kAuth, "the user or the password is wrong"};
  }
  if (login.outcome == Login::Outcome::kGaveUp) {
    return Error{ErrorCode::kLimit,
                 "too many logins are waiting, or have failed from your "
                 "address; try again later"};
  }
  const Pass* pass = roster_->find(login.user);
  if (pass == nullptr || pass->user.password_hash != login.hash) {
    return Error{ErrorCode::kLimit, "the users have just been changed; try again"};
  }
  return admit(client, *pass, /*by_password=*/true);
}

Refusal Gate::log_in_by_certificate(Client& client, std::string_view user) {
  const Pass* pass = roster_->find(user);
  if (pass == nullptr) return Error{ErrorCode::kAuth, "the certificate names no user"};
  return admit(client, *pass, /*by_password=*/false);
}

void Gate::pass_on(Client& client, net::Stream stream) {
  const Pass* pass = client.pass_;
  give_pass(client, nullptr);  // First, or the two would count as two connections.
  std::unique_ptr<Client> successor = client.make_successor(shard_, std::move(stream));
  successor->slot_ = std::move(client.slot_);
  if (pass == nullptr) {
    greet(*successor, "");
  } else if (const Refusal refusal = admit(*successor, *pass, client.by_password_)) {
    count_connection(*successor, nullptr);
    successor->turn_away(*refusal);
  }
  shard_.adopt(std::move(successor));
}

void Gate::log_out(Client& client) {
  const Pass* anonymous = roster_->find("");
  if (anonymous != nullptr && !admit(client, *anonymous, /*by_password=*/false)) return;
  if (client.pass_ == nullptr) return;
  give_pass(client, nullptr);
  count_connection(client, nullptr);
  apply_rights(client);
}

Refusal Gate::admit(Client& client, const Pass& pass, bool by_password) {
  if (client.pass_ != &pass) {
    if (!pass.take_connection()) {
      return Error{ErrorCode::kLimit, fmt::format("this user may have {} connections",
                                                  pass.user.rights.max_connections)};
    }
    if (!count_connection(client, &pass)) {
      --pass.usage->connections;
      client.found_broker_full_ |= pass.user.name.empty();
      return refuse_as_full();
    }
    give_pass(client, &pass);
    --pass.usage->connections;  // It was counted twice.
    apply_rights(client);
  }
  client.by_password_ = by_password;
  return std::nullopt;
}

void Gate::give_pass(Client& client, const Pass* pass) {
  const Pass* old = std::exchange(client.pass_, pass);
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

void Gate::count_subscriptions(Client& client) {
  if (client.pass_ == nullptr) return;
  const std::size_t count = client.subscription_count() - client.is_subscribed(core::kRoom);
  client.pass_->usage->subscriptions += count - client.counted_subscriptions_;
  client.counted_subscriptions_ = static_cast<std::uint32_t>(count);
}

void Gate::apply_rights(Client& client) {
  std::vector<std::pair<std::string, core::Tag>> lost;
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(client)) {
    if (!client.rights().may_subscribe(pattern)) lost.emplace_back(pattern, tag);
  }
  for (const auto& [pattern, tag] : lost) {
    client.unsubscribe(pattern, tag);
    client.write_revoked(pattern, tag);
  }
  if (client.storage_) client.storage_->apply_rights();
  client.on_rights_changed();
}

void Gate::replace_roster(std::shared_ptr<const Roster> roster) {
  // The clients' passes point into it until they have new ones.
  const auto old = std::exchange(roster_, std::move(roster));
  for (const auto& [id, client] : shard_.clients()) {
    if (client->pass_ == nullptr) continue;
    const core::User& user = client->pass_->user;
    const Pass* pass = roster_->find(roster_->has_users() ? user.name : "");
    const bool is_void = pass == nullptr || (client->by_password_ && roster_->has_users() &&
                                             pass->user.password_hash != user.password_hash);
    if (is_void) {
      client->expect_departure();
      client->cut_off(user.name.empty() ? Error{ErrorCode::kDenied, "this broker now needs a login"}
                                        : Error{ErrorCode::kAuth,
                                                "this user or its password is no longer valid"});
      give_pass(*client, nullptr);
    } else {
      client->by_password_ &= !pass->user.name.empty();
      if (user.name.empty() || pass->user.name.empty()) count_connection(*client, pass);
      give_pass(*client, pass);
      apply_rights(*client);
    }
  }
}

}  // namespace holler::runtime
