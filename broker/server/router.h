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
#include "broker/session/topics.h"

namespace holler::server {

class Client;
class ClusterLink;
class Shard;

using Receipt = session::PublishResult;

// A shard's topic map, kept in step with the other shards', and the batch that is being gathered.
class Router final : public session::BatchBuffer {
 public:
  explicit Router(Shard& shard);

  // `options` may be null.
  Receipt publish(Client& publisher, std::string_view topic, const core::Message& message,
                  const engine::PublishOptions* options);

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
  core::Refusal open(Client& publisher, std::string_view topic);
  core::Refusal check_for_storage(std::string_view topic, const core::Message& message,
                                  const engine::PublishOptions* options) const;
  core::Refusal add_cluster_target(const Client& publisher, std::string_view topic);
  std::size_t count_bystanders(std::string_view topic);
  void count_bystander(std::string_view pattern, bool added);
  void route_alone(std::string_view topic, const core::Message& message,
                   const engine::PublishOptions& options);
  std::size_t find_targets(std::string_view topic);
  void route(std::string_view topic, std::span<const core::Message> messages,
             std::size_t payload_bytes, std::size_t bytes) override;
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

  Client* publisher_ = nullptr;
  StorageLink::Interest stored_;
  const engine::PublishOptions* options_ = nullptr;
  std::size_t audience_ = 0;  // On all shards.
  std::size_t byte_limit_ = 0;
};

}  // namespace holler::server
