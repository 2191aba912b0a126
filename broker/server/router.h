#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "broker/core/error.h"
#include "broker/core/limits.h"
#include "broker/core/message/delivery.h"
#include "broker/core/topic/topic_map.h"
#include "broker/server/storage_link.h"

namespace holler::server {

class Client;
class ClusterLink;
class Shard;

// A publish is refused, or accepted, or storage will answer for it under the ticket.
struct Receipt {
  core::Refusal refusal;
  Ticket ticket = 0;
};

// A shard's topic map, kept in step with the other shards', and the batch that is being gathered.
class Router {
 public:
  explicit Router(Shard& shard);

  // `options` may be null.
  Receipt publish(Client& publisher, std::string_view topic, const core::Message& message,
                  const engine::PublishOptions* options);

  // For one more message to the topic of the last publish(). False if that needs publish() again.
  bool publish_more(const core::Message& message) {
    if (publisher_ == nullptr || stored_.any() || message.payload.size() > limits_.max_payload) {
      return false;
    }
    add(message);
    return true;
  }

  // Delivers the open batch, if there is one.
  void route() {
    if (publisher_ != nullptr) route_open_batch();
  }
  bool was_heard() const { return heard_; }
  void route_from_peer(const core::Batch& batch);
  // For a batch from another broker: first this, and then, unless it returns 0, route_remote().
  std::size_t find_remote_audience(std::string_view topic);
  void route_remote(const core::Batch& batch);
  // Those of the batch that is being delivered, if it is to cross and has any.
  const engine::PublishOptions* options() const { return options_; }

  void subscribe(Client& client, std::string_view pattern, core::Tag tag);
  bool unsubscribe(Client& client, std::string_view pattern, core::Tag tag);
  void unsubscribe_all(Client& client);

  // Its subscriptions count for no request and no `mandatory` from now on.
  void note_bystander(const Client& client);

  core::Refusal check_size(const core::Message& message) const;
  // Bystanders do not count, and other brokers always do.
  bool has_subscribers(std::string_view topic, const Client* excluded = nullptr);
  bool has_responder(std::string_view topic, const Client* excluded);
  core::TopicMap& topics() { return topics_; }

  // What one client may cause before the others have their turn, in bytes of output.
  std::size_t work_per_round() const { return work_per_round_; }

 private:
  static constexpr std::size_t kFraming = 12;
  static constexpr std::size_t kMostMessages = 1024;  // Keeps a batch in the processor's cache.

  void add(const core::Message& message) {
    // Field by field: a copy of the whole would wait for the caller's writes to reach the cache.
    core::Message& added = messages_[count_++];
    added.payload = {message.payload.data(), message.payload.size()};
    added.headers = {message.headers.data(), message.headers.size()};
    added.reply = {message.reply.data(), message.reply.size()};
    added.known_plain = message.known_plain;
    payload_bytes_ += message.payload.size();
    bytes_ += kFraming + topic_.size() + message.payload.size() + message.headers.size() +
              message.reply.size();
    if (bytes_ >= byte_limit_ || count_ == kMostMessages) route_open_batch();
  }

  core::Refusal open(Client& publisher, std::string_view topic);
  core::Refusal check_for_storage(const core::Message& message,
                                  const engine::PublishOptions* options) const;
  core::Refusal add_cluster_target(const Client& publisher, std::string_view topic);
  std::size_t count_bystanders(std::string_view topic);
  void count_bystander(std::string_view pattern, bool added);
  void route_alone(const core::Message& message, const engine::PublishOptions& options);
  std::size_t find_targets(std::string_view topic);
  void route_open_batch();
  void fan_out(const core::Batch& batch);
  void announce(const Client& client, std::string_view pattern, bool added);

  Shard& shard_;
  ClusterLink* const cluster_;
  const core::Limits& limits_;
  const std::size_t work_per_round_;
  core::TopicMap topics_;
  // The bystanders' subscriptions once more, those of all shards, for counting them.
  core::TopicMap watched_;
  core::Placeholder bystanders_;
  std::vector<core::TopicMap::Target> watchers_;
  std::vector<core::TopicMap::Target> targets_;

  Client* publisher_ = nullptr;  // Null while no batch is open.
  std::string_view topic_;
  StorageLink::Interest stored_;
  bool heard_ = false;
  const engine::PublishOptions* options_ = nullptr;
  std::array<core::Message, kMostMessages> messages_;
  std::size_t count_ = 0;
  std::size_t audience_ = 0;  // On all shards.
  std::size_t payload_bytes_ = 0;
  std::size_t bytes_ = 0;
  std::size_t byte_limit_ = 0;
};

}  // namespace holler::server
