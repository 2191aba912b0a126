#include "broker/pubsub/presence/nicknames.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "broker/core/chat/names.h"
#include "broker/pubsub/endpoint.h"

namespace holler::pubsub {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kMaxSecretSize = 64;
constexpr std::string_view kUserOwner = "user ";

bool has_users(const core::User* user) { return user == nullptr || !user->rights.unlimited; }

Refusal choose_name(const core::User* user, std::string_view wanted, std::string& name) {
  if (!has_users(user)) {
    name = wanted;
    return core::check_nick(wanted);
  }
  if (user == nullptr || user->name.empty()) {
    return core::denial(user, "have a name: on this broker, it is your login");
  }
  name = core::name_of_login(user->name);
  const auto means = [&](std::string_view own) {
    return core::name_key(wanted) == core::name_key(own);
  };
  if (wanted.empty() || (wanted.size() <= core::kMaxNameSize && (means(name) || means(user->name))))
    return std::nullopt;
  return Error{ErrorCode::kDenied, fmt::format("on this broker your name is your login, {}", name)};
}

}  // namespace

std::string connection_tag(Roster::MemberId id) {
  std::string tag = fmt::format_int(id.client).str();
  return id.broker == 0 ? tag : fmt::format("{}-{:06x}", tag, id.broker >> 40U);
}

Refusal Nicknames::claim(Endpoint& endpoint, std::string_view wanted, std::string_view secret) {
  if (secret.size() > kMaxSecretSize) {
    return Error{ErrorCode::kTooLong,
                 fmt::format("a nick's secret may have {} bytes", kMaxSecretSize)};
  }
  const core::User* user = endpoint.account();
  Claim claim;
  if (auto refusal = choose_name(user, wanted, claim.member.name)) return refusal;
  if (auto refusal = endpoint.router().check_room_in(endpoint.routes())) return refusal;
  claim.list = {endpoint.routes().shared.name,
                std::string(kClaimsPrefix) + core::name_key(claim.member.name)};
  if (has_users(user)) {
    claim.member.owner = std::string(kUserOwner) + user->name;
  } else {
    claim.member.owner = secret.empty() ? "connection " + connection_tag(sync_.id_of(endpoint.id()))
                                        : "secret " + std::string(secret);
  }
  if (auto refusal = check_is_first(claim)) return refusal;

  const Roster::Claimant* own_earlier = find_earliest(claim.list);
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  claim.member.since = own_earlier != nullptr ? own_earlier->since : now.count();
  sync_.submit(claim.list, endpoint.id(), claim.member);
  Person& person = people_[endpoint.id()];
  person.endpoint = &endpoint;
  person.wanted = std::move(claim);
  return std::nullopt;
}

Refusal Nicknames::confirm(const Endpoint& endpoint) {
  const auto found = people_.find(endpoint.id());
  if (found == people_.end()) {
    return Error{ErrorCode::kConflict, "your name or your login has changed meanwhile; try again"};
  }
  Person& person = found->second;
  Claim dropped = std::exchange(person.wanted, {});
  Refusal refusal = check_is_first(dropped);
  if (!refusal) std::swap(person.held, dropped);
  withdraw(endpoint.id(), dropped, person.held);
  if (person.held.member.name.empty()) people_.erase(found);
  return refusal;
}

const Roster::Claimant* Nicknames::find_earliest(const Roster::ListName& claims) const {
  const Roster::Claimants& all = roster_.claimants(claims);
  return all.empty() ? nullptr : &all.begin()->first;
}

Refusal Nicknames::check_is_first(const Claim& claim) const {
  const Roster::Claimant* earliest = find_earliest(claim.list);
  if (earliest == nullptr || earliest->owner == claim.member.owner) return std::nullopt;
  return Error{ErrorCode::kConflict, fmt::format("somebody is already called {}", earliest->name)};
}

// A change of letter case stays in the same list.
void Nicknames::withdraw(core::ClientId client, const Claim& claim, const Claim& kept) {
  if (!claim.member.name.empty() && claim.list != kept.list) sync_.submit(claim.list, client, {});
}

void Nicknames::release(core::ClientId client) {
  const auto person = people_.extract(client);
  if (!person) return;
  withdraw(client, person.mapped().held, {});
  withdraw(client, person.mapped().wanted, {});
}

void Nicknames::check_login(const Endpoint& endpoint) {
  const auto found = people_.find(endpoint.id());
  if (found == people_.end()) return;
  const Person& person = found->second;
  const std::string& owner =
      (person.held.member.name.empty() ? person.wanted : person.held).member.owner;
  const core::User* user = endpoint.account();
  const bool fits = has_users(user)
                        ? user != nullptr && owner == std::string(kUserOwner) + user->name
                        : !owner.starts_with(kUserOwner);
  if (!fits) release(endpoint.id());
}

std::vector<Endpoint*> Nicknames::find_losers(const Roster::ListName& claims) const {
  std::vector<Endpoint*> losers;
  const Roster::Claimant* earliest = find_earliest(claims);
  const auto is_rival = [&](const auto& each) { return each.first.owner != earliest->owner; };
  if (std::ranges::none_of(roster_.claimants(claims), is_rival)) return losers;
  for (const auto& [id, member] : roster_.find(claims)) {
    if (!sync_.is_own(id, member) || member.owner == earliest->owner) continue;
    const auto found = people_.find(id.client);
    if (found != people_.end() && found->second.held.list == claims)
      losers.push_back(found->second.endpoint);
  }
  return losers;
}

std::string_view Nicknames::nick_of(core::ClientId client) const {
  const auto found = people_.find(client);
  return found == people_.end() ? std::string_view() : found->second.held.member.name;
}

std::string Nicknames::name_of(const Publisher& publisher) const {
  if (const std::string_view nick = nick_of(publisher.id()); !nick.empty())
    return std::string(nick);
  const core::User* user = publisher.account();
  if (user != nullptr && !user->name.empty()) return core::name_of_login(user->name);
  return std::string(core::kLabelPrefix).append(connection_tag(sync_.id_of(publisher.id())));
}

}  // namespace holler::pubsub
