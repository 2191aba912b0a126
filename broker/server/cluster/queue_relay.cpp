#include "broker/server/cluster/queue_relay.h"

#include <span>
#include <utility>

#include "broker/server/storage/command_cost.h"

namespace holler::server {
namespace {

// Live messages wait no longer than this for an engine that is stuck on its store.
constexpr core::Duration kMaxRelayWait{1000};

}  // namespace

QueueRelay::QueueRelay(ShardContext& shard, StorageLink& storage)
    : shard_(shard),
      storage_(storage),
      capacity_(shard.settings.limits.cluster_incoming_share() / 2),
      timer_(shard.loop, [] {}) {}

void QueueRelay::add(const cluster::Entry& entry, std::size_t batch) {
  const std::size_t count = entry.message_count(batch);
  if (unanswered_bytes_ > capacity_) {
    count_lost(count);
    return;
  }
  if (unsent_.user != entry.user(batch)) send();
  unsent_.user = entry.user(batch);
  entry.copy_to(batch, unsent_.entries);
  for (const auto& copy : std::span(unsent_.entries).last(count)) unsent_bytes_ += memory_of(copy);
  if (unsent_bytes_ > capacity_ / 16) send();
}

void QueueRelay::send() {
  if (unsent_.entries.empty()) return;
  if (unanswered_bytes_ == 0) wait_until_ = Clock::now() + kMaxRelayWait;
  const std::size_t bytes = std::exchange(unsent_bytes_, 0);
  const std::size_t count = unsent_.entries.size();
  unanswered_bytes_ += bytes;
  storage_.submit_for_shard(std::exchange(unsent_, {}),
                            [this, bytes, count](const engine::Answer& answer) {
                              unanswered_bytes_ -= bytes;
                              wait_until_ = Clock::now() + kMaxRelayWait;
                              count_lost(count - answer.count + answer.lost_copies +
                                         (answer.results ? answer.results->failures.size() : 0));
                            });
}

bool QueueRelay::must_wait() {
  if (unanswered_bytes_ <= capacity_ || Clock::now() >= wait_until_) return false;
  timer_.start_if_idle(kMaxRelayWait / 4);
  return true;
}

void QueueRelay::count_lost(std::uint64_t count) {
  if (count == 0) return;
  shard_.stats.cluster_jobs_lost.add(count);
  if (Clock::now() < next_warning_) return;
  next_warning_ = Clock::now() + std::chrono::minutes(1);
  shard_.settings.warn(
      "a queue in memory could not take messages from another broker, which cannot be made to "
      "wait; cluster_jobs_lost counts them");
}

}  // namespace holler::server
