#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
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
#include "broker/pubsub/namespace_routes.h"
#include "broker/pubsub/participants.h"
#include "broker/pubsub/presence/presence.h"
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
    core::NamespaceTable& namespaces;
    CounterTable& counters;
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
  std::size_t deliver_remote(core::NamespaceIndex ns, std::string_view topic,
                             const auto& read_batch) {
    const std::size_t receivers = count_receivers(ns, topic);
    if (receivers > 0) deliver_to_accepting(read_batch());
    return receivers;
  }
  // Only to the clients of this shard for which `is_due` is true.
  void deliver_here(const core::Batch& batch,
                    const std::function<bool(Endpoint&, core::Tag)>& is_due);
  // Each other shard that has subscribers counts as one.
  std::size_t count_receivers(core::NamespaceIndex ns, std::string_view topic);
  // On this broker. Lossy subscribers do not count. `excluded` may be null.
  bool has_subscribers(core::NamespaceIndex ns, std::string_view topic, const Subscriber* excluded);
  // This shard's clients that get the topic, each once for every subscription of it that matches.
  std::vector<Endpoint*> find_subscriptions(std::string_view namespace_name,
                                            std::string_view topic);

  // For one more subscription or entry in the roster, in the broker's memory and the namespace's.
  core::Refusal check_room_in(const NamespaceRoutes& own) const;
  // A lossy subscription gets messages, but counts for no request and no `mandatory` publish.
  void subscribe(core::NamespaceIndex ns, Subscriber& subscriber, std::string_view pattern,
                 core::Tag tag, bool is_lossy);
  bool unsubscribe(core::NamespaceIndex ns, Subscriber& subscriber, std::string_view pattern,
                   core::Tag tag, bool is_lossy);
  void unsubscribe_all(core::NamespaceIndex ns, Subscriber& subscriber, bool is_lossy);
  // Makes its present subscriptions lossy.
  void make_lossy(core::NamespaceIndex ns, const Subscriber& subscriber);
  // Applies a change that another shard has announced.
  void apply(core::NamespaceIndex ns, Subscriber& shard, std::string_view pattern,
             SubscriptionChange change);
  // Applies a change that storage has announced.
  void apply(const engine::PatternChanged& change);

  // They are made on first use, and last as long as the router.
  NamespaceRoutes& routes(core::NamespaceIndex ns) {
    return ns < routes_.size() && routes_[ns] ? *routes_[ns] : add_routes(ns);
  }
  // Null if the namespace has had no client or subscription that this router knows of.
  NamespaceRoutes* find_routes(std::string_view name) const;
  // What the subscriptions of all namespaces take, and the roster.
  std::size_t topics_memory() const { return topics_memory_ + presence_.roster().memory_used(); }

  const Setup& setup() const { return setup_; }
  TrafficCounter& traffic() { return traffic_; }
  // The nick or the login of some client has changed.
  void forget_speaker() { named_publisher_ = 0; }
  Presence& presence() { return presence_; }
  Requests& requests() { return requests_; }
  const Requests& requests() const { return requests_; }
  // The work budget of one client in one round of the event loop, in bytes of output.
  std::size_t work_per_round() const { return work_per_round_; }

 private:
  NamespaceRoutes& add_routes(core::NamespaceIndex ns);
  // Every change to a map of subscriptions goes through this, which counts its memory.
  void change_topics(core::NamespaceIndex ns, const auto& change);

  void route(std::string_view topic, std::span<core::Message> messages, std::size_t payload_bytes,
             std::size_t bytes) override;
  core::Refusal begin_batch(Publisher& publisher, std::string_view topic);
  // Checks the right, and sets the speaker. For a person, `topic` becomes `private_topic_`.
  core::Refusal begin_chat_batch(const Publisher& publisher, std::string_view& topic);
  session::BatchEntry store(Publisher& publisher, std::string_view topic, core::Message message,
                            engine::ScopeId blocking_scope);

  core::Refusal check_for_storage(std::string_view topic, const core::Message& message,
                                  bool may_block) const;
  std::size_t find_targets(NamespaceRoutes& routes, std::string_view topic);
  void deliver_to_accepting(const core::Batch& batch);
  void fan_out(NamespaceRoutes& own, const core::Batch& batch);
  void announce(core::NamespaceIndex ns, std::string_view pattern, bool added, bool is_lossy);
  void announce_lossy(core::NamespaceIndex ns, std::string_view pattern, bool added);
  void count_lossy(core::NamespaceIndex ns, std::string_view pattern, bool added);

  const Setup setup_;
  const std::size_t work_per_round_;
  std::vector<std::unique_ptr<NamespaceRoutes>> routes_;  // By index, with holes.
  std::map<std::string_view, NamespaceRoutes*> routes_by_name_;
  std::size_t topics_memory_ = 0;
  std::vector<engine::PatternChanged> stored_everywhere_;  // For the namespaces yet to come.
  Requests requests_;
  Presence presence_;
  net::Timer traffic_timer_;
  TrafficCounter traffic_;
  std::vector<core::TopicMap::Target> targets_;

  // These describe the open batch.
  Publisher* publisher_ = nullptr;
  NamespaceRoutes* open_routes_ = nullptr;
  StoredTopics::Match stored_match_;
  bool is_forwarded_ = false;  // To other brokers.
  std::string_view speaker_;   // Empty unless it is for a room or a person.
  std::string private_topic_;  // With the name as its owner spells it.

  // The last speaker, who is often the next too.
  core::ClientId named_publisher_ = 0;
  std::string publisher_name_;

  std::size_t matching_subscriptions_ = 0;  // On all shards, and at least 1.
};

}  // namespace holler::pubsub
