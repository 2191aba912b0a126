#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/cluster/entry.h"
#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"
#include "broker/net/events.h"

namespace holler::cluster {
class Bridge;
}

namespace holler::server {

class Shard;

// A shard's side of the bridge: the subscriber that stands for all other brokers, and the source of
// their messages. The first shard also passes those to the in-memory queues.
class ClusterLink final : public core::Subscriber {
 public:
  explicit ClusterLink(Shard& shard);

  bool is_connected() const;
  bool carries(std::string_view topic) const;
  // Whether anything that this pattern matches may come from another broker.
  bool feeds(std::string_view pattern) const;
  // What the reply topics of this broker end in.
  std::string reply_suffix() const;

  void deliver(core::Delivery& delivery, core::Tag tag) override;
  // For a message that reached its topic by way of storage.
  void pass_on(core::ClientId publisher, const engine::Live& live);
  void hand_over();
  bool is_full() const;

  // Delivers what has come, as far as one round allows.
  void read();
  bool has_more() const { return has_more_; }

 private:
  using Clock = std::chrono::steady_clock;

  cluster::Bridge& bridge() const;
  void pass_replies(core::Batch batch);
  void resume_repliers();
  void stall_if_full(core::ClientId publisher);
  std::size_t route(const cluster::Entry& entry, std::size_t batch);
  void copy_for_queues(const cluster::Entry& entry, std::size_t batch);
  void send_to_queues();
  bool must_wait_for_queues();
  void count_lost_copies(std::uint64_t count);

  Shard& shard_;
  const std::vector<std::string>& local_;
  cluster::EntryWriter writer_;

  std::deque<std::shared_ptr<const cluster::Entry>> news_;
  std::size_t next_batch_ = 0;  // Of the first entry.
  std::vector<core::Message> messages_;
  std::uint64_t round_ = 0;
  std::size_t work_ = 0;  // In that round.
  bool has_more_ = false;

  const std::size_t relay_capacity_;
  engine::Relay relay_;
  std::size_t relay_weight_ = 0;
  std::size_t unanswered_weight_ = 0;
  Clock::time_point patient_until_;
  Clock::time_point next_warning_;
  net::Timer alarm_;

  std::multimap<Clock::time_point, core::ClientId> paused_repliers_;
  net::Timer replier_timer_;
};

}  // namespace holler::server
