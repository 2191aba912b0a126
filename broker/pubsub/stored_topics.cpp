#include "broker/pubsub/stored_topics.h"

namespace holler::pubsub {

StoredTopics::Match StoredTopics::find(std::string_view topic) {
  patterns_.match(topic, targets_);
  Match match;
  for (const auto& target : targets_) {
    (target.subscriber == &history_ ? match.has_history : match.has_queue) = true;
    match.has_memory_queue |= target.subscriber == &memory_queues_;
  }
  return match;
}

void StoredTopics::apply(const engine::PatternChanged& change) {
  core::Placeholder& queues = change.durable ? durable_queues_ : memory_queues_;
  core::Placeholder& owner = change.kept ? history_ : queues;
  if (change.added) {
    patterns_.add(owner, change.pattern);
  } else {
    patterns_.remove(owner, change.pattern);
  }
}

}  // namespace holler::pubsub
