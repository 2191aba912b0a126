#pragma once

#include <string_view>
#include <vector>

#include "broker/core/topic/topic.h"
#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/events.h"

namespace holler::pubsub {

// One shard's copy of the patterns that queues and history take.
class StoredTopics {
 public:
  struct Match {
    bool has_queue = false;
    bool has_history = false;

    bool any() const { return has_queue || has_history; }
  };

  Match match(std::string_view topic) {
    return patterns_.pattern_count() == 0 ? Match() : find(topic);
  }
  void apply(const engine::PatternChanged& change);

 private:
  Match find(std::string_view topic);

  core::TopicMap patterns_;
  core::Placeholder queues_;
  core::Placeholder history_;
  std::vector<core::TopicMap::Target> targets_;
};

}  // namespace holler::pubsub
