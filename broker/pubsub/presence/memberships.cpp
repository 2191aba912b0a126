#include "broker/pubsub/presence/memberships.h"

#include <utility>

#include "broker/core/chat/names.h"
#include "broker/core/chat/topics.h"
#include "broker/pubsub/endpoint.h"

namespace holler::pubsub {

std::size_t Memberships::for_each_list(const Endpoint& endpoint, std::string_view pattern,
                                       const auto& visit) const {
  const auto named = [&](std::string_view prefix, std::string_view rest) {
    return Roster::ListName{endpoint.routes().shared.name, std::string(prefix).append(rest)};
  };
  if (core::is_internal(pattern)) {
    if (pattern.starts_with(core::kPresencePrefix)) {
      visit(named(kWatchersPrefix, pattern.substr(core::kPresencePrefix.size())));
    } else if (pattern.starts_with(core::kPrivatePrefix)) {
      visit(
          named(core::kPrivatePrefix, core::name_key(pattern.substr(core::kPrivatePrefix.size()))));
    }
    return 0;
  }
  if (core::is_room(pattern) && !nicknames_.nick_of(endpoint.id()).empty()) {
    visit(named(core::kPeoplePrefix, pattern));
  }
  if (watched_.empty()) return 0;

  // Every topic that it matches starts with its words before the first wildcard.
  const std::size_t wildcard = pattern.find_first_of("*#");
  const Roster::ListName first =
      named(core::kPresencePrefix, pattern.substr(0, wildcard == 0 ? 0 : wildcard - 1));
  std::size_t scanned = 0;
  for (auto next = watched_.lower_bound(first);
       next != watched_.end() && next->ns == first.ns && next->topic.starts_with(first.topic);
       ++next) {
    ++scanned;
    const std::string_view topic =
        std::string_view(next->topic).substr(core::kPresencePrefix.size());
    if (core::matches(pattern, topic) && !endpoint.is_denied(topic)) visit(*next);
    if (wildcard == std::string_view::npos) break;
  }
  return scanned;
}

void Memberships::enter(const Endpoint& endpoint, const Roster::ListName& list) {
  Own& own = own_[endpoint.id()];
  if (own.name.empty()) own.name = nicknames_.name_of(endpoint);
  if (own.lists[list]++ == 0) sync_.submit(list, endpoint.id(), {own.name});
}

void Memberships::erase(core::ClientId client, const Roster::ListName& list) {
  const auto own = own_.find(client);
  if (own == own_.end() || own->second.lists.erase(list) == 0) return;
  sync_.submit(list, client, {});
  if (own->second.lists.empty()) own_.erase(own);
}

std::size_t Memberships::add(const Endpoint& endpoint, std::string_view pattern) {
  return for_each_list(endpoint, pattern,
                       [&](const Roster::ListName& list) { enter(endpoint, list); });
}

std::size_t Memberships::remove(const Endpoint& endpoint, std::string_view pattern) {
  if (!own_.contains(endpoint.id())) return 0;
  return for_each_list(endpoint, pattern, [&](const Roster::ListName& list) {
    const auto own = own_.find(endpoint.id());
    if (own == own_.end()) return;
    const auto count = own->second.lists.find(list);
    if (count != own->second.lists.end() && --count->second == 0) erase(endpoint.id(), list);
  });
}

void Memberships::refresh(const Endpoint& endpoint) {
  const core::ClientId client = endpoint.id();
  if (watched_.empty() && !own_.contains(client) && nicknames_.nick_of(client).empty()) return;
  Own wanted{nicknames_.name_of(endpoint)};
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(endpoint)) {
    for_each_list(endpoint, pattern, [&](const Roster::ListName& list) { ++wanted.lists[list]; });
  }
  const Own before = std::exchange(own_[client], wanted);
  if (wanted.lists.empty()) own_.erase(client);
  for (const auto& [list, count] : before.lists) {
    if (!wanted.lists.contains(list)) sync_.submit(list, client, {});
  }
  for (const auto& [list, count] : wanted.lists) {
    if (wanted.name != before.name || !before.lists.contains(list))
      sync_.submit(list, client, {wanted.name});
  }
}

void Memberships::remove_all(core::ClientId client) {
  const auto own = own_.extract(client);
  if (!own) return;
  for (const auto& [list, count] : own.mapped().lists) sync_.submit(list, client, {});
}

void Memberships::start_watching(const Roster::ListName& list,
                                 const std::vector<Endpoint*>& subscribers) {
  watched_.insert(list);
  for (const Endpoint* endpoint : subscribers) enter(*endpoint, list);
}

void Memberships::stop_watching(const Roster::ListName& list) {
  watched_.erase(list);
  for (const auto& [id, member] : roster_.find(list)) {
    if (sync_.is_own(id, member)) erase(id.client, list);
  }
}

}  // namespace holler::pubsub
