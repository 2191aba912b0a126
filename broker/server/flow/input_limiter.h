#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <unordered_map>
#include <vector>

#include "broker/core/message/delivery.h"
#include "broker/net/events.h"
#include "broker/server/memory/memory_budget.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

class Client;
class ClientTable;

// Accounts for the messages that one shard's clients have sent in part. While memory is short, a
// client needs a permit to send the rest of a large one. If all were read at once, none would
// finish and free its buffer.
class InputLimiter {
 public:
  struct ClientState {
    // The memory of its unfinished message and TLS record.
    std::size_t memory() const;

    std::chrono::steady_clock::time_point progressed_at;  // It began a message, or sent much of it.
    std::uint32_t unfinished_bytes = 0;
    bool has_partial_record = false;
    bool waits_for_permit = false;
    bool has_permit = false;
  };

  // All shards share these.
  struct Permits {
    static constexpr std::int64_t kNever = INT64_MAX;

    explicit Permits(std::size_t shards) : waiting_since(shards) {
      for (auto& since : waiting_since) since = kNever;
    }

    std::atomic<std::size_t> taken = 0;
    std::atomic<std::size_t> bytes = 0;  // The unfinished input of their holders.
    // Each client that wastes a permit adds one, so that many such clients delay nobody for long.
    // Each finished message halves them.
    std::atomic<std::size_t> extra = 0;
    // By shard: when its first client that could use a permit began to wait.
    std::vector<std::atomic<std::int64_t>> waiting_since;
  };

  InputLimiter(ShardContext& shard, const ShardContexts& all, ClientTable& clients,
               MemoryBudget& memory, Permits& permits);

  // May pause the client until it gets a permit.
  void set_unfinished(Client& client, std::size_t bytes, bool is_new);
  void set_partial_record(Client& client, bool has_one);
  // Called at the end of each loop iteration.
  void grant_permits();
  bool has_waiters() const { return !waiting_.empty(); }
  bool has_extra_permits() const { return permits_.extra > 0; }

 private:
  struct Waiter {
    core::ClientId id;
    std::int64_t since;
  };

  bool needs_permit(std::size_t unfinished) const;
  void wait(Client& client);
  bool has_waited_longest(std::int64_t since) const;
  bool try_grant(Client& client);
  void take_back(Client& client);
  void resume(std::list<Waiter>::iterator waiter);
  void wake_waiting_shards() const;
  void tick();

  ShardContext& shard_;
  const ShardContexts& all_;
  ClientTable& clients_;
  MemoryBudget& memory_;
  Permits& permits_;
  const std::size_t usual_permits_;
  std::list<Waiter> waiting_;
  // Those that have a permit, and how much each had sent at the last tick.
  std::unordered_map<core::ClientId, std::size_t> holders_;
  net::Timer timer_;
};

}  // namespace holler::server
