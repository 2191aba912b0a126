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
    // The client has had a message from this recently paused publisher, and counts as waiting for
    // more until the tick `awaits_until`.
    core::ClientId awaited_publisher = 0;
    std::uint32_t awaits_until = 0;
    bool is_monitored = false;  // It has a Congestion.
  };

  BackPressure(ShardContext& shard, ClientTable& clients, PerShard<BackPressure> all_shards);

  // `publisher` has taken the subscriber over its limit.
  void on_congested(Client& subscriber, core::ClientId publisher);
  // The subscriber has had a message from a recently paused publisher. If it then has no backlog, a
  // slower subscriber is keeping it waiting.
  void on_delivery_after_pause(Client& subscriber, core::ClientId publisher);
  // These two are for a monitored subscriber.
  void on_written(const Client& subscriber);
  void stop_monitoring(Client& subscriber);

  std::size_t publishers_paused_by(core::ClientId subscriber) const;

 private:
  using ClientIds = std::unordered_set<core::ClientId>;
  struct Congestion {
    explicit Congestion(SlowReaderLimits limits) : detector(limits) {}

    SlowSubscriberDetector detector;
    ClientIds paused_publishers;  // Empty once the subscriber is under the limit again.
    bool delays_others = false;   // In this tick.
  };

  void resume(ClientIds& publishers);
  // Keeps the timer going for this many ticks, and returns the number of the last of them.
  std::uint32_t keep_ticking_for(std::uint32_t ticks);
  void tick();
  void expire_was_paused();
  void report_waiting_subscribers();

  ShardContext& shard_;
  ClientTable& clients_;
  const PerShard<BackPressure> all_shards_;
  net::Timer timer_;
  std::unordered_map<core::ClientId, Congestion> congested_;
  std::unordered_map<core::ClientId, std::uint32_t> was_paused_until_;  // By publisher.
  std::uint32_t ticks_ = 0;
  std::uint32_t ticking_until_ = 0;
  std::uint32_t awaiting_until_ = 0;  // The latest `awaits_until` of any client.
};

}  // namespace holler::server
