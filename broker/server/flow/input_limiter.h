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

    // When it last began a message, or sent 32 KiB more of it.
    std::chrono::steady_clock::time_point progressed_at;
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

    std::atomic<std::size_t> granted = 0;
    std::atomic<std::size_t> holder_bytes = 0;  // The unfinished input of their holders.
    // Permits beyond the base count. A client that gets a permit and then sends little adds one, so
    // that many such clients delay nobody for long. Each finished message halves the number.
    std::atomic<std::size_t> extra = 0;
    // By shard: when its first client that could use a permit began to wait.
    std::vector<std::atomic<std::int64_t>> waiting_since;
  };

  InputLimiter(ShardContext& shard, const ShardContexts& all_shards, ClientTable& clients,
               MemoryBudget& memory, Permits& permits);

  // May pause the client until it gets a permit.
  void set_unfinished(Client& client, std::size_t bytes, bool is_new);
  void set_partial_record(Client& client, bool has_record);
  // Called at the end of each loop iteration.
  void grant_permits();
  bool has_waiters() const { return !waiters_.empty(); }
  bool has_extra_permits() const { return permits_.extra > 0; }

 private:
  struct Waiter {
    core::ClientId id;
    std::int64_t since;
  };

  bool needs_permit(std::size_t unfinished) const;
  void wait_for_permit(Client& client);
  bool has_waited_longest(std::int64_t since) const;
  bool try_grant(Client& client);
  void revoke_permit(Client& client);
  void resume(std::list<Waiter>::iterator waiter);
  void wake_waiting_shards() const;
  void tick();

  ShardContext& shard_;
  const ShardContexts& all_shards_;
  ClientTable& clients_;
  MemoryBudget& memory_;
  Permits& permits_;
  const std::size_t base_permit_count_;
  std::list<Waiter> waiters_;
  // For each holder of a permit, the size of its unfinished message at the last tick.
  std::unordered_map<core::ClientId, std::size_t> permit_holders_;
  net::Timer timer_;
};

}  // namespace holler::server
