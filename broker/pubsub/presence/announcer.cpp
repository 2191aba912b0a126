#include "broker/pubsub/presence/announcer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/core/chat/topics.h"
#include "broker/pubsub/endpoint.h"

namespace holler::pubsub {
namespace {

constexpr core::Duration kCatchUpTick{20};

std::string describe_subscriber(Roster::MemberId id, std::string_view before,
                                std::string_view after) {
  if (after.empty()) return fmt::format("leave {} {}", before, connection_tag(id));
  return fmt::format("{} {} {}", before.empty() ? "join" : "rename", after, connection_tag(id));
}

// Empty if there is nothing to tell, as when a person opens a second connection.
std::string describe_person(const Roster::List& people, std::string_view before,
                            std::string_view after) {
  if (people.size() + (after.empty() ? 1 : 0) > Announcer::kMaxAnnouncedPeople) return {};
  const auto connections = [&](std::string_view name) {
    return std::ranges::count_if(people,
                                 [&](const auto& each) { return each.second.name == name; });
  };
  if (before.empty()) return connections(after) == 1 ? fmt::format("join {}", after) : "";
  if (after.empty()) return connections(before) == 0 ? fmt::format("leave {}", before) : "";
  return fmt::format("rename {} {}", after, before);
}

}  // namespace

Announcer::Announcer(Router& router, const Roster& roster, net::Loop& loop)
    : router_(router), roster_(roster), timer_(loop, [this] { try_all(); }) {}

void Announcer::announce(const Roster::ListName& list, Roster::MemberId id, std::string_view before,
                         std::string_view after) {
  const NamespaceRoutes* routes = router_.find_routes(list.ns);
  if (routes == nullptr || core::check_topic(list.topic)) return;
  const std::string payload = list.topic.starts_with(core::kPeoplePrefix)
                                  ? describe_person(roster_.find(list), before, after)
                                  : describe_subscriber(id, before, after);
  if (payload.empty()) return;
  const core::Message message{.payload = payload};
  router_.deliver_here(
      {.publisher = kRemotePublisher,
       .topic = list.topic,
       .messages = {&message, 1},
       .payload_bytes = payload.size(),
       .ns = routes->shared.index},
      [&](Endpoint& endpoint, core::Tag tag) { return is_due(endpoint, list.topic, tag); });
}

bool Announcer::is_due(Endpoint& endpoint, const std::string& topic, core::Tag tag) {
  if (endpoint.has_room_for_presence())
    return behind_.empty() || !behind_.contains({endpoint.id(), topic, tag});
  behind_[{endpoint.id(), topic, tag}] = &endpoint;
  timer_.start_if_idle(kCatchUpTick);
  return false;
}

void Announcer::start_over(Endpoint& endpoint, std::string_view topic, core::Tag tag) {
  behind_[to_try_.emplace_back(Subscription{endpoint.id(), std::string(topic), tag})] = &endpoint;
}

void Announcer::forget(core::ClientId client, std::string_view topic, core::Tag tag) {
  if (!behind_.empty()) behind_.erase({client, std::string(topic), tag});
}

void Announcer::forget_all(core::ClientId client) {
  behind_.erase(behind_.lower_bound({client}), behind_.lower_bound({client + 1}));
}

void Announcer::try_all() {
  for (const auto& [subscription, endpoint] : behind_) {
    if (endpoint->has_room_for_presence()) to_try_.push_back(subscription);
  }
  if (!behind_.empty()) timer_.start(kCatchUpTick);
}

void Announcer::catch_up_one() {
  const auto [client, topic, tag] = std::move(to_try_.back());
  to_try_.pop_back();
  const auto found = behind_.find({client, topic, tag});
  if (found == behind_.end()) return;
  Endpoint& endpoint = *found->second;
  if (!endpoint.has_room_for_presence()) {
    timer_.start_if_idle(kCatchUpTick);
    return;
  }
  behind_.erase(found);
  if (topic.starts_with(core::kPeoplePrefix)) {
    endpoint.sinks().messages->on_gap({session::GapCause::kFellBehind, topic, tag});
    return;
  }
  endpoint.deliver_replayed(topic, {.payload = "reset"}, tag);
  for (const auto& [id, member] : roster_.find({endpoint.routes().shared.name, topic})) {
    const std::string payload = describe_subscriber(id, {}, member.name);
    endpoint.deliver_replayed(topic, {.payload = payload}, tag);
  }
}

}  // namespace holler::pubsub
