#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <unordered_map>

#include "broker/core/message/delivery.h"
#include "broker/core/text/units.h"
#include "broker/net/events.h"

namespace holler::server {

class Client;
class Shard;

// While memory is short, clients that are in the middle of a large message take turns to send the
// rest. If all were read at once, none would finish and free its buffer.
class LargeInput {
 public:
  static constexpr std::size_t kLarge = 16 * core::kKiB;

  // All shards share these.
  struct Turns {
    std::atomic<std::size_t> taken = 0;
    std::atomic<std::size_t> bytes = 0;  // The unfinished input of those that have one.
    // Each sender that wastes its turn adds one, so that a crowd of those holds nobody up for
    // long. Each message that is finished halves them.
    std::atomic<std::size_t> extra = 0;
  };

  explicit LargeInput(Shard& shard);

  // Pauses the client until its turn.
  void wait(Client& client);
  // Its message has ended, or it has left.
  void finish(Client& client);
  // The unfinished input of one that has a turn has changed.
  void resize(std::size_t from, std::size_t to) { turns_.bytes += to - from; }
  void give_turns();
  bool has_waiters() const { return !waiting_.empty(); }

 private:
  struct Waiter {
    core::ClientId id;
    std::int64_t since;
  };

  void tick();
  bool is_next(std::int64_t since) const;
  bool give_turn(Client& client);
  void end_turn(Client& client);
  void resume(std::list<Waiter>::iterator waiter);
  void wake_others() const;

  Shard& shard_;
  Turns& turns_;
  const std::size_t usual_turns_;
  std::list<Waiter> waiting_;
  // Those that have a turn, and how much each had sent at the last tick.
  std::unordered_map<core::ClientId, std::size_t> sending_;
  std::atomic<std::int64_t> ready_since_ = INT64_MAX;  // Of its first waiter, for other shards.
  net::Timer timer_;
};

}  // namespace holler::server
