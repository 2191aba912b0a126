#pragma once

#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "broker/core/message/delivery.h"
#include "broker/net/events.h"
#include "broker/server/client.h"
#include "broker/server/slow_watch.h"

namespace holler::server {

// Back-pressure. A subscriber over its backlog limit holds those who publish to it, on whatever
// shard, until it has caught up a little, leaves, or is cut off for being too slow.
class BackPressure {
 public:
  explicit BackPressure(Shard& shard);

  void congest(Client& subscriber, core::ClientId publisher);
  void note_progress(Client& subscriber);
  void forget(Client& subscriber);

  std::size_t held_by(core::ClientId subscriber) const;

  // A subscriber that hears from a throttled publisher and has no backlog is waiting for more.
  bool was_throttled(const Client& publisher) const { return publisher.throttled_until_ > ticks_; }
  void note_audience(Client& subscriber, core::ClientId publisher);

 private:
  using Ids = std::unordered_set<core::ClientId>;
  struct Congestion {
    explicit Congestion(SlowWatch::Patience patience) : watch(patience) {}

    SlowWatch watch;
    Ids held;  // Empty once it is under the limit again.
    bool blamed = false;
  };

  void hold(core::ClientId publisher);
  void release(Ids& publishers);
  std::uint32_t keep_ticking_for(std::uint32_t ticks);
  void tick();
  void report_waiting_subscribers();
  void blame_holders_of(const Ids& publishers);

  Shard& shard_;
  net::Timer timer_;
  std::unordered_map<core::ClientId, Congestion> congested_;
  std::uint32_t ticks_ = 0;
  std::uint32_t ticking_until_ = 0;
  std::uint32_t audience_until_ = 0;
};

}  // namespace holler::server
