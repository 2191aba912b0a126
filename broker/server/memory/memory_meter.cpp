#include "broker/server/memory/memory_meter.h"

namespace holler::server {

MemoryUsage MemoryMeter::usage(const ShardContext* except) const {
  MemoryUsage sum{.backlog = encodings_.memory_used(),
                  .subscriptions = borrowed_for_ids_ + borrowed_for_hashes_};
  for (const ShardContext& shard : shards_) {
    if (&shard == except) continue;
    const Stats& stats = shard.stats;
    sum.input += stats.memory_input.get();
    sum.backlog += stats.memory_backlog.get();
    sum.stored_output += stats.memory_stored_output.get();
    sum.pending_storage += stats.memory_pending_storage.get();
    sum.blocked += stats.memory_blocked.get();
    sum.blocked_at_caps += stats.memory_blocked_at_caps.get();
    sum.unblockings += stats.unblockings.get();
    sum.subscriptions += stats.memory_subscriptions.get();
    sum.released_by_slowest_shard =
        std::min(sum.released_by_slowest_shard, stats.stored_bytes_released.get());
  }
  return sum;
}

std::size_t MemoryMeter::room_for_small_output() const {
  // The last large message may have gone beyond the level by its whole size.
  return room_with_reserve(limits_.max_payload + limits_.backlog_share() / 16);
}

std::size_t MemoryMeter::room_with_reserve(std::size_t reserve) const {
  const MemoryUsage used = usage();
  const std::size_t level = stored_output_level(lendable_memory(used.subscriptions)) + reserve;
  // A little at a time, because escaping can make it four times as large.
  return std::min(excess_over(level, used.stored_output), limits_.backlog_share() / 16);
}

bool MemoryMeter::set_id_memory(std::size_t bytes) {
  const std::size_t borrowed = excess_over(bytes, limits_.unborrowed_id_share());
  if (borrowed != borrowed_for_ids_) borrowed_for_ids_ = borrowed;
  return borrowed == 0 || lendable_memory(usage().subscriptions) > 0;
}

bool MemoryMeter::can_lend(std::size_t bytes) const {
  const MemoryUsage used = usage();
  // A quarter of the share stays free for the subscriptions of those who are logging in.
  return used.backlog <= limits_.backlog_share() / 4 &&
         used.pending_storage <= limits_.pending_storage_share() &&
         lendable_memory(used.subscriptions) >= bytes + limits_.subscription_share() / 4;
}

bool MemoryMeter::are_backlogs_full() const {
  const MemoryUsage used = usage();
  return excess_over(used.backlog, used.stored_output) > pause_level();
}

}  // namespace holler::server
