#pragma once

#include <cstddef>
#include <string_view>

#include "broker/core/topic/topic.h"
#include "broker/core/topic/topic_map.h"

namespace holler::pubsub {

// The room is the chat topic that line clients are in from the start. These are the rules in which
// routing treats it differently. Wildcards do not match it either: see is_hidden_from_wildcards().
// Nor does it echo: see Endpoint::is_echo().

// Being in the room counts toward no limit, so that a full broker can still admit clients.
inline bool is_free_subscription(std::string_view pattern, core::Tag tag) {
  return tag == core::kUntagged && pattern == core::kRoom;
}

inline std::size_t count_limited_subscriptions(const core::TopicMap& topics,
                                               const core::Subscriber& subscriber) {
  return subscriber.subscription_count() - (topics.contains(subscriber, core::kRoom) ? 1 : 0);
}

}  // namespace holler::pubsub
