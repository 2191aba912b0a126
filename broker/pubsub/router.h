#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/limits.h"
#include "broker/core/message/delivery.h"
#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/awaited.h"
#include "broker/net/events.h"
#include "broker/net/loop.h"
#include "broker/pubsub/counters.h"
#include "broker/pubsub/links.h"
#include "broker/pubsub/participants.h"
#include "broker/pubsub/remote_replies.h"
#include "broker/pubsub/requests.h"
#include "broker/pubsub/stored_topics.h"
#include "broker/pubsub/traffic_counter.h"
#include "broker/session/batch_buffer.h"
#include "broker/session/topics.h"

namespace holler::pubsub {

// Takes messages from publishers to subscribers, to other shards and brokers, and to storage. Each
// shard has one, which runs on its thread and knows the patterns of all shards.
class Router final : public session::BatchBuffer {
 public:
  // All of these must outlive the router.
  struct Setup {
    const core::Limits& limits;
    net::Loop& loop;
    Counters& counters;
    core::SharedEncodings& encodings;
    RemoteReplies& remote_replies;
    OtherShards& shards;
    OtherBrokers& brokers;
    const MemoryLimit& memory;
    const engine::AwaitedDeclarations& awaited;
  };

  explicit Router(const Setup& setup);

  // Adds a message to the open batch, which flush() routes. A batch has one publisher, so each must
  // flush before another publishes.
  session::PublishResult publish(Publisher& publisher, std::string_view topic,
                                 const core::Message& message, engine::ScopeId blocking_scope);
  core::Refusal check_size(const core::Message& message) const;

  // For a batch that was published on this broker, and comes from another shard or from storage.
  void deliver(const core::Batch& batch);
  // For a batch from another broker. `read_batch` is called only if it has receivers, whose number
  // is returned.
  std::size_t deliver_remote(std::string_view topic, const auto& read_batch) {
    const std::size_t receivers = count_receivers(topic);
    if (receivers > 0) deliver_to_accepting(read_batch());
    return receivers;
  }
  // Each other shard that has subscribers counts as one.
  std::size_t count_receivers(std::string_view topic);
  // On this broker. Lossy subscribers do not count. `excluded` may be null.
  bool has_subscribers(std::string_view topic, const Subscriber* excluded);

  // A lossy subscription gets messages, but counts for no request and no `mandatory` publish.
  void subscribe(Subscriber& subscriber, std::string_view pattern, core::Tag tag, bool is_lossy);
  bool unsubscribe(Subscriber& subscriber, std::string_view pattern, core::Tag tag, bool is_lossy);
  void unsubscribe_all(Subscriber& subscriber, bool is_lossy);
  // Makes its present subscriptions lossy.
  void make_lossy(const Subscriber& subscriber);
  // Applies a change that another shard has announced.
  void apply(Subscriber& shard, std::string_view pattern, SubscriptionChange change);
  // How many of its untagged subscriptions match.
  std::size_t count_matching(const Subscriber& subscriber, std::string_view topic) {
    return topics_.count_matching(subscriber, topic);
  }

  const Setup& setup() const { return setup_; }
  const core::TopicMap& topics() const { return topics_; }
  StoredTopics& stored_topics() { return stored_topics_; }
  TrafficCounter& traffic() { return traffic_; }
  Requests& requests() { return requests_; }
  const Requests& requests() const { return requests_; }
  // The work budget of one client in one round of the event loop, in bytes of output.
  std::size_t work_per_round() const { return work_per_round_; }

 private:
  void route(std::string_view topic, std::span<const core::Message> messages,
             std::size_t payload_bytes, std::size_t bytes) override;
  core::Refusal begin_batch(Publisher& publisher, std::string_view topic);

  core::Refusal check_for_storage(std::string_view topic, const core::Message& message) const;
  std::size_t find_targets(std::string_view topic);
  void deliver_to_accepting(const core::Batch& batch);
  void fan_out(const core::Batch& batch);
  void announce(std::string_view pattern, bool added, bool is_lossy);
  void announce_lossy(std::string_view pattern, bool added);
  void count_lossy(std::string_view pattern, bool added);

  const Setup setup_;
  const std::size_t work_per_round_;
  core::TopicMap topics_;
  // A second copy of the lossy subscriptions of all shards, which is used only to count them.
  core::TopicMap lossy_topics_;
  core::Placeholder lossy_subscribers_;
  StoredTopics stored_topics_;
  Requests requests_;
  net::Timer traffic_timer_;
  TrafficCounter traffic_;
  std::vector<core::TopicMap::Target> targets_;

  // These describe the open batch.
  Publisher* publisher_ = nullptr;
  StoredTopics::Match stored_match_;
  bool is_forwarded_ = false;  // To other brokers.

  std::size_t matching_subscriptions_ = 0;  // On all shards, and at least 1.
};

}  // namespace holler::pubsub
