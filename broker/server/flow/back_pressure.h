#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "broker/core/message/delivery.h"
#include "broker/net/events.h"
#include "broker/server/flow/slow_subscriber_detector.h"
#include "broker/server/shards/per_shard.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

class Client;
class ClientTable;

// Pauses the publishers, on any shard, of a subscriber that is over its backlog limit, until it has
// caught up a little, leaves, or is cut off for being too slow. Each shard has one.
class BackPressure {
 public:
  struct ClientState {
    // The client expects more from this publisher, which was paused, until that tick.
    core::ClientId awaited_publisher = 0;
    std::uint32_t awaits_until = 0;
    bool is_monitored = false;  // It has a Congestion.
  };

  BackPressure(ShardContext& shard, ClientTable& clients, PerShard<BackPressure> all);

  // `publisher` has taken the subscriber over its limit.
  void on_congested(Client& subscriber, core::ClientId publisher);
  // A subscriber that gets this and then has no backlog is being kept waiting by a slower one.
  void on_delivery_after_pause(Client& subscriber, core::ClientId publisher);
  // These two are for a monitored subscriber.
  void on_written(const Client& subscriber);
  void forget(Client& subscriber);

  std::size_t publishers_paused_by(core::ClientId subscriber) const;

 private:
  using Ids = std::unordered_set<core::ClientId>;
  struct Congestion {
    explicit Congestion(SlowReaderLimits limits) : detector(limits) {}

    SlowSubscriberDetector detector;
    Ids paused;                  // Empty once the subscriber is under the limit again.
    bool delays_others = false;  // In this tick.
  };

  void resume(Ids& publishers);
  // Returns the tick at which that time ends.
  std::uint32_t keep_ticking_for(std::uint32_t ticks);
  void tick();
  void end_throttling();
  void report_waiting_subscribers();

  ShardContext& shard_;
  ClientTable& clients_;
  const PerShard<BackPressure> all_;
  net::Timer timer_;
  std::unordered_map<core::ClientId, Congestion> congested_;
  std::unordered_map<core::ClientId, std::uint32_t> was_paused_until_;  // By publisher.
  std::uint32_t ticks_ = 0;
  std::uint32_t ticking_until_ = 0;
  std::uint32_t awaiting_until_ = 0;  // The latest `awaits_until` of any client.
};

}  // namespace holler::server
