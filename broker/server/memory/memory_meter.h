#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "broker/core/limits.h"
#include "broker/core/message/delivery.h"
#include "broker/server/shards/shard_context.h"

namespace holler::server {

constexpr std::size_t excess_over(std::size_t size, std::size_t limit) {
  return size - std::min(size, limit);
}

// Sums of the counters in Stats. A backlog is output that waits for a client to read it.
struct MemoryUsage {
  std::size_t input = 0;
  std::size_t backlog = 0;
  std::size_t stored_output = 0;
  std::size_t pending_storage = 0;
  std::size_t blocked = 0;
  std::size_t blocked_at_caps = 0;
  std::uint64_t unblockings = 0;
  std::size_t subscriptions = 0;
  std::uint64_t released_by_slowest_shard = UINT64_MAX;
};

// Reads the whole broker's use of memory, as of each shard's last loop iteration, and knows the
// levels at which senders must wait. Any thread may call it.
class MemoryMeter {
 public:
  MemoryMeter(const core::Limits& limits, const ShardContexts& shards,
              const core::SharedEncodings& encodings)
      : limits_(limits), shards_(shards), encodings_(encodings) {}

  MemoryUsage usage(const ShardContext* except = nullptr) const;

  // Publishers are paused when the backlogs of live messages take more.
  std::size_t pause_level() const { return limits_.backlog_share() / 4 * 3; }
  // Subscriptions seldom need their share, so what they leave is lent to short-lived uses.
  std::size_t lendable_memory(std::size_t subscriptions) const {
    return excess_over(limits_.subscription_share(), subscriptions);
  }
  // Jobs and replays wait when their output takes more. Live messages have a separate limit, so
  // that neither can starve the other.
  std::size_t stored_output_level(std::size_t lendable) const {
    return limits_.backlog_share() / 4 + lendable / 2;
  }

  // The bytes of jobs and replays that may be added to backlogs now.
  std::size_t room_for_stored_output() const { return room_with_reserve(0); }
  // The same for what is known to be small. It has a reserve that large messages cannot use up.
  std::size_t room_for_small_output() const;
  bool are_backlogs_full() const;
  // Records the memory that publish ids take, and returns whether they may take more.
  bool set_id_memory(std::size_t bytes);
  // Whether so much more can be lent to password hashes, without taking it from any client.
  bool can_lend(std::size_t bytes) const;
  void set_hash_memory(std::size_t bytes) { borrowed_for_hashes_ = bytes; }

 private:
  std::size_t room_with_reserve(std::size_t reserve) const;

  const core::Limits& limits_;
  const ShardContexts& shards_;
  const core::SharedEncodings& encodings_;
  // These count as subscriptions.
  std::atomic<std::size_t> borrowed_for_ids_ = 0;
  std::atomic<std::size_t> borrowed_for_hashes_ = 0;
};

}  // namespace holler::server
