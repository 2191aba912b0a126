#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "broker/core/error.h"
#include "broker/pubsub/links.h"
#include "broker/pubsub/router.h"
#include "broker/server/cluster/cluster_view.h"
#include "broker/server/memory/memory_meter.h"
#include "broker/server/shards/shard_channel.h"

namespace holler::server {

// Tells one shard what there is memory for. It knows that shard's use exactly, and that of the
// others as of their last loop iteration. It does not act: MemoryThrottle and InputLimiter make
// senders wait, and MemoryReclaimer cuts clients off when that is not enough.
class MemoryBudget final : public pubsub::MemoryLimit {
 public:
  enum class Shortage : std::uint8_t {
    kInput,
    kAllBacklogs,
    kLiveBacklogs,  // Publishers stay paused.
    kStoredOutput,  // Jobs and replays wait.
  };

  MemoryBudget(ShardContext& shard, const MemoryMeter& meter, pubsub::Router& router,
               ShardChannel& channel, const ClusterView& cluster);

  void resize_unfinished_input(std::size_t from, std::size_t to) { unfinished_bytes_ += to - from; }
  void resize_session_memory(std::size_t from, std::size_t to) { session_bytes_ += to - from; }
  // Updates this shard's counters, and reads those of the others.
  void refresh();
  void end_iteration();

  core::Refusal check_room_for_subscription() const override;
  core::Refusal check_room_for_storage(std::size_t bytes) const override;
  core::Refusal check_room_to_block(const core::Namespace& ns, std::size_t bytes) const override;
  core::Refusal check_room_for_listing() const;
  // If not, connections read only a little at a time.
  bool has_room_for_input() const;
  // Whether subscribers, storage, the other shards and the cluster can all take more.
  bool has_room_for_messages() const;
  // Whether a lossy subscriber that has this backlog can be given more.
  bool has_room_for_lossy(std::size_t backlog) const;
  // The same for a subscriber whose publishers are on other brokers.
  bool has_room_for_remote(std::size_t backlog) const;
  // Blocked clients may be read ahead into half of the subscriptions' share.
  std::size_t room_to_read_ahead() const {
    return excess_over(lendable_memory(), limits_.subscription_share() / 2);
  }

  bool is_backlog_full() const { return live_backlog() > pause_level_; }
  // Whether another shard is far behind this one in delivering the messages from storage.
  bool is_another_shard_behind() const;
  // Whether every shortage that MemoryThrottle pauses clients for has ended.
  bool may_resume_publishers() const;

  // How many bytes must be freed.
  std::size_t excess(Shortage shortage) const;
  std::size_t unfinished_input() const { return other_shards_.input + unfinished_bytes_; }
  // By how much this shard's input that was read, but not yet handled, exceeds its share.
  std::size_t excess_held_input() const;
  std::size_t own_input() const { return unfinished_bytes_ + excess_held_input(); }

 private:
  std::size_t total_backlog() const { return other_shards_.backlog + shard_.loop.output_memory(); }
  std::size_t stored_output() const {
    return other_shards_.stored_output + shard_.stats.memory_stored_output.get();
  }
  std::size_t live_backlog() const { return excess_over(total_backlog(), stored_output()); }
  std::size_t pending_storage() const {
    return other_shards_.pending_storage + shard_.stats.memory_pending_storage.get();
  }
  std::size_t blocked_at_caps() const {
    return other_shards_.blocked_at_caps + shard_.stats.memory_blocked_at_caps.get();
  }
  bool has_room_to_block(const core::Namespace& ns, std::size_t bytes) const;
  std::size_t own_subscriptions() const;
  std::size_t lendable_memory() const {
    return meter_.lendable_memory(other_shards_.subscriptions + own_subscriptions());
  }

  ShardContext& shard_;
  const MemoryMeter& meter_;
  const pubsub::Router& router_;
  const ShardChannel& channel_;
  const ClusterView& cluster_;
  const core::Limits& limits_;
  const std::size_t pause_level_;
  const std::size_t input_share_;
  const std::size_t held_input_share_;
  MemoryUsage other_shards_;
  std::size_t unfinished_bytes_ = 0;
  std::size_t session_bytes_ = 0;
  // The memory of blocked publishes, once none of them has continued for a while. Otherwise 0.
  std::size_t long_blocked_bytes_ = 0;
  std::uint64_t unblockings_ = 0;
  std::optional<std::chrono::steady_clock::time_point> blocked_since_;
};

}  // namespace holler::server
