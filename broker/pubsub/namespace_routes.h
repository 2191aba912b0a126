#pragma once

#include <string_view>
#include <vector>

#include "broker/core/namespaces.h"
#include "broker/core/topic/topic.h"
#include "broker/core/topic/topic_map.h"
#include "broker/pubsub/counters.h"
#include "broker/pubsub/stored_topics.h"

namespace holler::pubsub {

// One router's part of one namespace. Nothing here is shared with another namespace, which is what
// keeps their live messages apart.
struct NamespaceRoutes {
  NamespaceRoutes(core::Namespace& of, Counters& own_counters)
      : shared(of), counters(own_counters), topics(of.index) {}

  // As TopicMap::list(), without the broker's own topics, which would show who is there.
  std::vector<core::TopicMap::Row> list_patterns(std::string_view filter) const {
    std::vector<core::TopicMap::Row> rows = topics.list(filter);
    std::erase_if(rows, [](const auto& row) { return core::is_internal(row.pattern); });
    return rows;
  }

  core::Namespace& shared;
  Counters& counters;
  core::TopicMap topics;
  // A second copy of the lossy subscriptions of all shards, which is used only to count them.
  core::TopicMap lossy_topics;
  core::Placeholder lossy_subscribers;
  StoredTopics stored_topics;
};

}  // namespace holler::pubsub
