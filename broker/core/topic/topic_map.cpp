#include "broker/core/topic/topic_map.h"

#include <algorithm>

#include "broker/core/buffer/shrink.h"
#include "broker/core/topic/topic.h"

namespace holler::core {
namespace {

// Estimates that include the allocator's overhead and the slack in vectors and tables.
constexpr std::size_t kRouteBytes = 120;
// A session that uses tags keeps its own index of them, which this includes.
constexpr std::size_t member_bytes(Tag tag) { return tag == kUntagged ? 40 : 104; }

constexpr std::hash<std::string_view> kHash;

}  // namespace

Route* TopicMap::find(std::string_view pattern) const {
  return routes_.find(kHash(pattern), [&](const Route& route) { return route.pattern == pattern; });
}

void TopicMap::add(Subscriber& subscriber, std::string_view pattern, Tag tag) {
  Route* route = find(pattern);
  if (route == nullptr) {
    route = &routes_.insert(kHash(pattern), {std::string(pattern)});
    route_bytes_ += kRouteBytes + pattern.size();
    if (has_wildcard(pattern)) wildcards_.insert(pattern, route);
  }
  ++route->subscriptions;
  auto& memberships = subscriber.memberships_;
  if (const std::size_t slot = find_slot(subscriber, *route, tag); slot != kNoSlot) {
    ++memberships[slot].count;
  } else {
    memberships.push_back({route, static_cast<std::uint32_t>(route->members.size()), 1});
    route->members.push_back(
        {&subscriber, static_cast<std::uint32_t>(memberships.size() - 1), tag});
    route_bytes_ += member_bytes(tag);
  }
}

bool TopicMap::remove(Subscriber& subscriber, std::string_view pattern, Tag tag) {
  const Route* route = find(pattern);
  const std::size_t slot = route == nullptr ? kNoSlot : find_slot(subscriber, *route, tag);
  if (slot == kNoSlot) return false;
  remove_membership(subscriber, slot);
  return true;
}

void TopicMap::remove_all(Subscriber& subscriber,
                          const std::function<void(std::string_view)>& on_removing) {
  while (!subscriber.memberships_.empty()) {
    on_removing(subscriber.memberships_.back().route->pattern);
    remove_membership(subscriber, subscriber.memberships_.size() - 1);
  }
}

bool TopicMap::contains(const Subscriber& subscriber, std::string_view pattern, Tag tag) const {
  const Route* route = find(pattern);
  return route != nullptr && find_slot(subscriber, *route, tag) != kNoSlot;
}

std::vector<std::pair<std::string_view, Tag>> TopicMap::subscriptions_of(
    const Subscriber& subscriber) {
  std::vector<std::pair<std::string_view, Tag>> all;
  all.reserve(subscriber.memberships_.size());
  for (const auto& [route, slot, count] : subscriber.memberships_) {
    all.emplace_back(route->pattern, route->members[slot].tag);
  }
  return all;
}

// Either list may be huge (the room; a client with a pattern per customer), but rarely both.
std::size_t TopicMap::find_slot(const Subscriber& subscriber, const Route& route, Tag tag) {
  const auto& memberships = subscriber.memberships_;
  if (route.members.size() <= memberships.size()) {
    for (const Route::Member& member : route.members) {
      if (member.subscriber == &subscriber && member.tag == tag) return member.slot;
    }
  } else {
    for (std::size_t slot = 0; slot < memberships.size(); ++slot) {
      const auto& membership = memberships[slot];
      if (membership.route == &route && route.members[membership.slot].tag == tag) return slot;
    }
  }
  return kNoSlot;
}

void TopicMap::remove_membership(Subscriber& subscriber, std::size_t slot) {
  auto& memberships = subscriber.memberships_;
  Route& route = *memberships[slot].route;
  --route.subscriptions;
  if (--memberships[slot].count > 0) return;

  // On each side, the last element fills the hole and its counterpart learns the new position.
  const std::uint32_t member_slot = memberships[slot].slot;
  route_bytes_ -= member_bytes(route.members[member_slot].tag);
  if (member_slot + 1 < route.members.size()) {
    const Route::Member moved = route.members[member_slot] = route.members.back();
    moved.subscriber->memberships_[moved.slot].slot = member_slot;
  }
  if (slot + 1 < memberships.size()) {
    const Subscriber::Membership moved = memberships[slot] = memberships.back();
    moved.route->members[moved.slot].slot = static_cast<std::uint32_t>(slot);
  }
  route.members.pop_back();
  memberships.pop_back();
  shrink_if_sparse(route.members);
  shrink_if_sparse(memberships);
  if (!route.members.empty()) return;

  route_bytes_ -= kRouteBytes + route.pattern.size();
  if (has_wildcard(route.pattern)) wildcards_.erase(route.pattern);
  routes_.erase(kHash(route.pattern), route);
}

void TopicMap::find_routes(std::string_view topic) {
  matched_routes_.clear();
  if (const Route* exact = find(topic)) matched_routes_.push_back(exact);
  if (!wildcards_.empty() && !is_hidden_from_wildcards(topic)) {
    wildcards_.match(topic, matched_routes_);
  }
}

std::size_t TopicMap::count_matching(const Subscriber& subscriber, std::string_view topic) {
  find_routes(topic);
  return static_cast<std::size_t>(std::ranges::count_if(matched_routes_, [&](const Route* route) {
    return find_slot(subscriber, *route, kUntagged) != kNoSlot;
  }));
}

std::size_t TopicMap::match(std::string_view topic, std::vector<Target>& targets) {
  find_routes(topic);
  targets.clear();
  ++match_number_;
  const bool may_repeat = matched_routes_.size() > 1;
  std::size_t subscriptions = 0;
  for (const Route* route : matched_routes_) {
    subscriptions += route->subscriptions;
    for (const Route::Member& member : route->members) {
      if (may_repeat && member.tag == kUntagged) {
        if (member.subscriber->last_match_ == match_number_) continue;
        member.subscriber->last_match_ = match_number_;
      }
      targets.push_back({member.subscriber, member.tag});
    }
  }
  return subscriptions;
}

std::vector<TopicMap::Row> TopicMap::list(std::string_view filter) const {
  std::vector<Row> rows;
  const bool is_topic = !has_wildcard(filter);
  routes_.for_each([&](const Route& route) {
    if (filter.empty() ||
        (is_topic ? matches(route.pattern, filter) : matches(filter, route.pattern))) {
      rows.push_back({route.pattern, route.subscriptions});
    }
  });
  return rows;
}

}  // namespace holler::core
