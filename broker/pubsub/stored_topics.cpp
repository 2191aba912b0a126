#include "broker/pubsub/stored_topics.h"

namespace holler::pubsub {

StoredTopics::Match StoredTopics::find(std::string_view topic) {
  patterns_.match(topic, targets_);
  Match match;
  for (const auto& target : targets_) {
    (target.subscriber == &history_ ? match.has_history : match.has_queue) = true;
  }
  return match;
}

void StoredTopics::apply(const engine::PatternChanged& change) {
  core::Placeholder& owner = change.kept ? history_ : queues_;
  if (change.added) {
    patterns_.add(owner, change.pattern);
  } else {
    patterns_.remove(owner, change.pattern);
  }
}

}  // namespace holler::pubsub
