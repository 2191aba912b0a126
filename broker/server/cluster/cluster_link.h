#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/cluster/bridge.h"
#include "broker/cluster/entry.h"
#include "broker/net/events.h"
#include "broker/pubsub/router.h"
#include "broker/server/cluster/cluster_view.h"
#include "broker/server/cluster/shard_switchovers.h"
#include "broker/server/memory/memory_throttle.h"
#include "broker/server/shards/shard_channel.h"
#include "broker/server/storage/storage_link.h"

namespace holler::server {

class ClientTable;
class ClusterSurvey;

// One shard's side of the bridge to the other brokers: it forwards what the shard's clients
// publish, and delivers what comes back.
class ClusterLink final : public ClusterView {
 public:
  struct Setup {
    ShardContext& shard;
    cluster::Bridge& bridge;
    pubsub::RemoteReplies& replies;
    pubsub::Router& router;
    ShardChannel& channel;
    StorageLink& storage;
    ClientTable& clients;
    MemoryThrottle& throttle;
    ClusterSurvey& survey;
  };

  explicit ClusterLink(const Setup& setup);

  bool should_forward(std::string_view topic) const override;
  void forward(const core::Batch& batch, const pubsub::Publisher& publisher) override;
  void announce(std::string_view roster_update) override;
  std::uint64_t own_id() const override { return setup_.bridge.broker_id(); }
  std::string reply_suffix() const override { return reply_suffix_; }
  bool gap_affects(std::string_view pattern) const override;
  bool is_full() const override { return setup_.bridge.is_full(writer_.size()); }
  void forward_stored(core::ClientId publisher, const engine::LiveMessage& live) override;
  void send() override;
  void read() override;
  bool has_more_to_read() const override { return has_more_to_read_; }
  ShardSwitchovers* switchovers() override { return &switchovers_; }
  void mark_cut(const engine::MarkCut& mark) override;
  void find_subscribers(const engine::FindSubscribers& question) override;

 private:
  using Clock = std::chrono::steady_clock;

  // False if --cluster-local keeps it on each broker.
  bool is_cluster_wide(std::string_view topic) const;
  void write(const core::Batch& batch);
  void forward_replies(core::Batch batch, const core::User& user);
  void resume_repliers();
  void receive_control(const cluster::Entry& entry);
  // Returns the work that it took, as session::FlowControl counts it.
  std::size_t deliver(const cluster::Entry& entry, std::size_t batch);

  const Setup setup_;
  const std::vector<std::string>& local_patterns_;
  const std::string reply_suffix_;
  cluster::EntryWriter writer_;
  std::multimap<Clock::time_point, core::ClientId> paused_repliers_;
  net::Timer replier_timer_;

  ShardSwitchovers switchovers_;
  cluster::Bridge::Entries entries_;
  std::size_t next_batch_ = 0;  // Of the first entry.
  std::vector<core::Message> messages_;
  std::uint64_t round_ = 0;
  std::size_t work_in_round_ = 0;
  bool has_more_to_read_ = false;
};

}  // namespace holler::server
