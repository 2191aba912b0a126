#include "broker/server/memory/memory_budget.h"

#include <algorithm>
#include <utility>

namespace holler::server {
namespace {

// A command that carries no more than this takes about as much memory as an idle connection.
constexpr std::size_t kSmallMessage = core::kKiB;

// By the engine's figures, which may be a second old.
bool is_near_a_cap(const core::Namespace& ns, std::size_t bytes) {
  return (ns.max_memory != 0 && ns.memory_bytes + bytes > ns.max_memory) ||
         (ns.max_disk != 0 && ns.disk_bytes + bytes > ns.max_disk);
}

}  // namespace

MemoryBudget::MemoryBudget(ShardContext& shard, const MemoryMeter& meter, pubsub::Router& router,
                           ShardChannel& channel, const ClusterView& cluster)
    : shard_(shard),
      meter_(meter),
      router_(router),
      channel_(channel),
      cluster_(cluster),
      limits_(shard.settings.limits),
      pause_level_(meter.pause_level()),
      input_share_(limits_.unfinished_input_share()),
      held_input_share_(limits_.held_input_share() / shard.settings.threads) {}

void MemoryBudget::refresh() {
  shard_.stats.memory_input.set(own_input());
  shard_.stats.memory_backlog.set(shard_.loop.output_memory());
  shard_.stats.memory_subscriptions.set(own_subscriptions());
  other_shards_ = meter_.usage(/*except=*/&shard_);
}

// Blocked publishes slow all senders while consumers make room. But they may wait for hours, and
// must not then hold up the messages that go elsewhere. Those that a namespace's cap blocks never
// slow anybody else.
void MemoryBudget::end_iteration() {
  refresh();
  const std::size_t blocked = other_shards_.blocked + shard_.stats.memory_blocked.get();
  const std::uint64_t unblockings = other_shards_.unblockings + shard_.stats.unblockings.get();
  long_blocked_bytes_ = 0;
  if (std::exchange(unblockings_, unblockings) != unblockings || blocked == 0) {
    blocked_since_.reset();
  }
  if (blocked == 0) return;
  const auto now = std::chrono::steady_clock::now();
  if (!blocked_since_) blocked_since_ = now;
  if (now - *blocked_since_ >= shard_.settings.slow_readers.max_stall) {
    long_blocked_bytes_ = blocked;
  }
}

std::size_t MemoryBudget::excess_held_input() const {
  const std::size_t held = shard_.loop.held_input();
  if (held <= held_input_share_) return 0;
  return excess_over(held, held_input_share_ + lendable_memory() / 8 / shard_.settings.threads);
}

std::size_t MemoryBudget::own_subscriptions() const {
  return router_.topics_memory() + router_.requests().memory_used() + session_bytes_;
}

bool MemoryBudget::has_room_for_input() const {
  return shard_.loop.held_input() < held_input_share_ && unfinished_input() <= input_share_ / 2 &&
         has_room_for_messages();
}

bool MemoryBudget::has_room_for_messages() const {
  return !is_backlog_full() &&
         excess_over(pending_storage(), long_blocked_bytes_ + blocked_at_caps()) <=
             limits_.pending_storage_share() &&
         !channel_.is_full() && !cluster_.is_full();
}

bool MemoryBudget::is_another_shard_behind() const {
  return excess_over(shard_.stats.stored_bytes_delivered.get(),
                     other_shards_.released_by_slowest_shard) > limits_.shard_channel_share();
}

bool MemoryBudget::may_resume_publishers() const {
  return excess(Shortage::kLiveBacklogs) == 0 && !channel_.is_full() &&
         !is_another_shard_behind() && !cluster_.is_full();
}

// While memory is plentiful, a lossy subscriber may have the usual backlog. After that it may have
// only a small one, so that a few stalled subscribers do not starve the rest.
bool MemoryBudget::has_room_for_lossy(std::size_t backlog) const {
  const std::size_t total = live_backlog();
  if (total > pause_level_ / 2) return false;
  return backlog <= (total > pause_level_ / 4 ? limits_.storage_window() : limits_.max_backlog);
}

// Local publishers can keep any subscriber at its backlog limit, so messages from other brokers may
// go beyond that limit. They are skipped before total memory reaches the level at which local
// publishers would be paused.
bool MemoryBudget::has_room_for_remote(std::size_t backlog) const {
  const std::size_t total = live_backlog();
  if (total > pause_level_ / 4 * 3) return backlog == 0;
  return backlog <= (total > pause_level_ / 2 ? limits_.storage_window() : 2 * limits_.max_backlog);
}

core::Refusal MemoryBudget::check_room_for_subscription() const {
  // Every shard keeps every pattern, so the others will soon hold about as much, whatever they
  // report now.
  const std::size_t copies = (shard_.settings.threads - 1) * router_.topics_memory();
  const std::size_t elsewhere = std::max(other_shards_.subscriptions, copies);
  if (elsewhere + own_subscriptions() < limits_.subscription_share()) return std::nullopt;
  return core::Error{core::ErrorCode::kLimit,
                     "the broker's memory for subscriptions and requests is full; drop some, or "
                     "raise --max-memory"};
}

core::Refusal MemoryBudget::check_room_for_listing() const {
  if (live_backlog() <= limits_.backlog_share()) return std::nullopt;
  return core::Error{core::ErrorCode::kLimit,
                     "the broker's memory for backlogs is full; try again later"};
}

// Publishes that caps block may use only what is lent to the memory for storage, so the rest is
// left for other namespaces. The large ones of one namespace get half of that. If nothing is
// blocked yet, a message of any size may wait.
bool MemoryBudget::has_room_to_block(const core::Namespace& ns, std::size_t bytes) const {
  const std::size_t own = ns.blocked_bytes.load(std::memory_order_relaxed);
  if (own == 0 && (blocked_at_caps() == 0 || !is_near_a_cap(ns, bytes))) return true;
  const std::size_t room = lendable_memory() / 4;
  if (bytes <= kSmallMessage) return own <= room;
  return blocked_at_caps() + bytes <= room && (own == 0 || own + bytes <= room / 2);
}

core::Refusal MemoryBudget::check_room_to_block(const core::Namespace& ns,
                                                std::size_t bytes) const {
  if (has_room_to_block(ns, bytes)) return std::nullopt;
  return core::Error{core::ErrorCode::kLimit,
                     "the namespace is full, and so is the memory for messages that wait for "
                     "room in it, so this was not stored; send it again later"};
}

core::Refusal MemoryBudget::check_room_for_storage(std::size_t bytes) const {
  if (bytes <= kSmallMessage || pending_storage() <= limits_.pending_storage_share() +
                                                         limits_.max_payload +
                                                         lendable_memory() / 4) {
    return std::nullopt;
  }
  return core::Error{core::ErrorCode::kLimit,
                     "the broker's memory for messages that wait for storage is full, so this was "
                     "not stored; send it again later"};
}

std::size_t MemoryBudget::excess(Shortage shortage) const {
  switch (shortage) {
    case Shortage::kInput:
      return excess_over(other_shards_.input + own_input(), input_share_);
    case Shortage::kAllBacklogs:
      return excess_over(total_backlog(), limits_.backlog_share() + lendable_memory() / 4 * 3);
    case Shortage::kLiveBacklogs:
      return excess_over(live_backlog(), pause_level_ / 8 * 7);
    case Shortage::kStoredOutput:
      return excess_over(stored_output(), meter_.stored_output_level(lendable_memory()) / 8 * 7);
  }
  return 0;
}

}  // namespace holler::server
