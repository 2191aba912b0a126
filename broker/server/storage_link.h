#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"

namespace holler::server {

class Shard;

// Names a command that storage will answer. 0 is none.
using Ticket = std::uint64_t;
using OnAnswer = std::function<void(const engine::Answer&)>;

// A shard's side of the keeper: which topics are stored, the commands that wait for an answer, and
// the news that comes back.
class StorageLink {
 public:
  struct Interest {
    bool queued = false;
    bool kept = false;
    bool in_memory = false;  // One of the queues may be.
    bool any() const { return queued || kept; }
  };

  explicit StorageLink(Shard& shard);

  Interest interest_in(std::string_view topic) {
    return patterns_.pattern_count() == 0 ? Interest() : match(topic);
  }

  struct Cost {
    std::size_t weight = 0;  // Toward the client's fair part. It is handed back with the answer.
    std::size_t memory = 0;
  };

  Ticket ask(core::ClientId client, engine::Order order, Cost cost,
             std::shared_ptr<const core::User> user = nullptr);
  void when_answered(Ticket ticket, OnAnswer callback);
  void tell(core::ClientId client, engine::Order order);

  // What one client may have unanswered: an equal part for each that has any.
  std::size_t fair_weight() const { return capacity_ / std::max<std::size_t>(busy_clients_, 1); }
  void count_busy_client(bool busy) { busy ? ++busy_clients_ : --busy_clients_; }

  // Kept messages of other brokers have come, or been missed, whatever the cluster carries.
  bool has_followed() const { return has_followed_; }

  // It has had commands for a while, and has answered none.
  bool is_stalled() const;

  void hand_over();
  void read_until(std::uint64_t edition);
  std::uint64_t editions_read() const { return editions_read_; }
  // Every shard gets the same messages from storage, which stay in memory until the last has
  // released them. These count from the start, and any thread may ask for the second.
  std::uint64_t bytes_delivered() const { return bytes_delivered_; }
  std::uint64_t bytes_released() const { return bytes_released_; }

 private:
  struct Unanswered {
    Cost cost;
    OnAnswer callback;
  };

  Interest match(std::string_view topic);
  void pace(core::ClientId publisher, std::string_view topic);
  void deliver(core::ClientId publisher, const store::KeptMessage& kept);
  void handle(core::ClientId id, const engine::Answer& answer);
  void handle(core::ClientId publisher, const engine::Live& live);
  void handle(core::ClientId none, const engine::Followed& followed);
  void handle(core::ClientId none, const engine::PatternChanged& change);
  void handle(core::ClientId none, const engine::PatternsCleared& cleared);
  void handle(core::ClientId id, const auto& news_for_account);

  Shard& shard_;
  const std::size_t capacity_;
  core::TopicMap patterns_;
  core::Placeholder queues_;
  core::Placeholder durable_queues_;
  core::Placeholder history_;
  std::vector<core::TopicMap::Target> targets_;
  std::vector<engine::Command> outgoing_;
  std::unordered_map<Ticket, Unanswered> unanswered_;
  Ticket last_ticket_ = 0;
  std::chrono::steady_clock::time_point waiting_since_;
  std::size_t busy_clients_ = 0;
  bool has_followed_ = false;
  std::uint64_t bytes_delivered_ = 0;
  std::atomic<std::uint64_t> bytes_released_ = 0;
  std::uint64_t editions_read_ = 0;
  std::uint64_t edition_ = 0;  // The one that is being handled.
};

}  // namespace holler::server
