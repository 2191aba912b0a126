#include "broker/pubsub/presence/presence.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include "broker/auth/rights.h"
#include "broker/core/chat/names.h"
#include "broker/core/chat/topics.h"
#include "broker/core/text/text.h"
#include "broker/pubsub/endpoint.h"

namespace holler::pubsub {
namespace {

using core::Error;
using core::ErrorCode;
using core::Refusal;

constexpr std::size_t kMemberWork = 512;
constexpr core::Duration kRetryDelay = std::chrono::seconds(1);

}  // namespace

Presence::Presence(Router& router, net::Loop& loop, OtherShards& shards, OtherBrokers& brokers)
    : router_(router),
      roster_(std::bind_front(&Presence::on_change, this)),
      sync_(roster_, loop, shards, brokers),
      nicknames_(roster_, sync_),
      memberships_(roster_, sync_, nicknames_),
      announcer_(router, roster_, loop),
      retry_timer_(loop, [this] { retry_postponed(); }) {}

Refusal Presence::permit_subscribe(const Endpoint& endpoint, std::string_view topic) const {
  if (auto refusal = core::check_topic(topic)) return refusal;
  const std::string_view subject = topic.substr(topic.find('.') + 1);
  if (topic.starts_with(core::kPrivatePrefix)) {
    if (subject == nicknames_.nick_of(endpoint.id())) return std::nullopt;
    return Error{ErrorCode::kDenied, "private messages are only for the one who has that nick"};
  }
  if (auto refusal = core::check_pattern(subject)) return refusal;
  if (topic.starts_with(core::kPresencePrefix))
    return auth::permit_presence(endpoint.account(), subject);
  if (core::is_room(subject)) return auth::permit_subscribe(endpoint.account(), subject);
  return Error{ErrorCode::kBadTopic, "only a room has people, as in _people.room.dev"};
}

Refusal Presence::find_recipient(const Publisher& sender, std::string_view name,
                                 std::string& topic) const {
  if (auto refusal = auth::require_login(sender.account())) return refusal;
  const std::string& ns = router_.routes(sender.ns()).shared.name;
  const core::Rights& rights = sender.account()->rights;
  const Roster::List& found =
      roster_.find({ns, std::string(core::kPrivatePrefix) + core::name_key(name)});
  // Whoever may speak where the person can hear it may also speak to them alone.
  const auto can_be_heard_in = [&](const auto& room) {
    const auto& [list, people] = room;
    return std::ranges::any_of(found,
                               [&](const auto& each) { return people.contains(each.first); }) &&
           rights.may_publish(std::string_view(list.topic).substr(core::kPeoplePrefix.size()));
  };
  // Two users may have logins that differ only in letter case.
  const bool is_meant = !found.empty() && (rights.unlimited || found.begin()->second.name == name);
  if (is_meant &&
      (rights.may_publish(core::kRoom) ||
       std::ranges::any_of(roster_.starting_with({ns, std::string(core::kPeoplePrefix)}),
                           can_be_heard_in))) {
    topic = std::string(core::kPrivatePrefix) + found.begin()->second.name;
    return std::nullopt;
  }
  return Error{
      ErrorCode::kNotFound,
      fmt::format("nobody called {} is {}", core::quote(name),
                  rights.may_publish(core::kRoom) ? "here" : "in a room where you may speak")};
}

std::size_t Presence::on_subscribed(Endpoint& endpoint, std::string_view pattern, core::Tag tag) {
  std::size_t members = memberships_.add(endpoint, pattern);
  if (pattern.starts_with(core::kPresencePrefix)) {
    announcer_.start_over(endpoint, pattern, tag);
    members += roster_.find({endpoint.routes().shared.name, std::string(pattern)}).size();
  }
  return kMemberWork * members;
}

std::size_t Presence::on_unsubscribed(const Endpoint& endpoint, std::string_view pattern,
                                      core::Tag tag) {
  announcer_.forget(endpoint.id(), pattern, tag);
  return kMemberWork * memberships_.remove(endpoint, pattern);
}

void Presence::refresh(const Endpoint& endpoint) {
  router_.forget_speaker();
  memberships_.refresh(endpoint);
}

void Presence::on_leaving(const Endpoint& endpoint) {
  router_.forget_speaker();
  announcer_.forget_all(endpoint.id());
  memberships_.remove_all(endpoint.id());
  nicknames_.release(endpoint.id());
}

void Presence::receive(std::string_view update) {
  settle();
  sync_.receive(update);
  settle();
}

// New watchers come first, so that they hear of the waiting changes one by one.
void Presence::do_work() {
  router_.flush();
  while (has_work()) {
    if (announcer_.has_work()) {
      announcer_.catch_up_one();
    } else if (sync_.has_pending()) {
      sync_.apply_next();
    } else {
      const Roster::ListName list =
          std::move(lists_to_check_.extract(lists_to_check_.begin()).value());
      list.topic.starts_with(kClaimsPrefix) ? check_claims(list) : check_watchers(list);
    }
  }
}

void Presence::start_over(Endpoint& endpoint) {
  for (const auto& [pattern, tag] : core::TopicMap::subscriptions_of(endpoint)) {
    if (pattern.starts_with(core::kPresencePrefix)) announcer_.start_over(endpoint, pattern, tag);
  }
}

void Presence::check_watchers(const Roster::ListName& watchers) {
  const std::string topic = watchers.topic.substr(kWatchersPrefix.size());
  const Roster::ListName list{watchers.ns, std::string(core::kPresencePrefix) + topic};
  const bool is_wanted = !roster_.find(watchers).empty();
  if (is_wanted == memberships_.is_watched(list) || core::check_topic(topic)) return;
  if (!is_wanted) {
    memberships_.stop_watching(list);
  } else if (const NamespaceRoutes* routes = router_.find_routes(list.ns);
             routes != nullptr && router_.check_room_in(*routes)) {
    // Many watched topics and many subscribers to wildcards multiply.
    postponed_.insert(watchers);
    retry_timer_.start_if_idle(kRetryDelay);
  } else {
    memberships_.start_watching(list, router_.find_subscriptions(list.ns, topic));
  }
}

void Presence::retry_postponed() { lists_to_check_.merge(std::exchange(postponed_, {})); }

void Presence::check_claims(const Roster::ListName& claims) {
  for (Endpoint* loser : nicknames_.find_losers(claims)) {
    nicknames_.release(loser->id());
    loser->revoke_forbidden_subscriptions();
  }
}

void Presence::on_change(const Roster::ListName& list, Roster::MemberId id, std::string_view before,
                         std::string_view after) {
  if (list.topic.starts_with(core::kPresencePrefix) ||
      list.topic.starts_with(core::kPeoplePrefix)) {
    announcer_.announce(list, id, before, after);
  } else if (list.topic.starts_with(kClaimsPrefix) || list.topic.starts_with(kWatchersPrefix)) {
    lists_to_check_.insert(list);
  }
}

}  // namespace holler::pubsub
