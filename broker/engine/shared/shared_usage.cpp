#include "broker/engine/shared/shared_usage.h"

#include <algorithm>
#include <utility>

#include "broker/engine/dispatch/auto_delete.h"

namespace holler::engine {
namespace {

// After an outage, the other brokers have this long to report their consumers again.
constexpr Duration kWaitForOtherBrokers = std::chrono::seconds(15);
constexpr Duration kMinUsageCheckInterval = std::chrono::seconds(1);

store::SharedStore::Usage usage_of(const Queue& queue) {
  if (!queue.store().is_shared()) return {};
  return queue.store().call([&](store::Store& store) { return store.sharing()->usage(queue.id); });
}

bool has_exclusive_consumer(const Queue& queue) {
  return !queue.consumers.empty() && queue.consumers.front()->exclusive;
}

}  // namespace

std::size_t SharedUsage::other_consumers(const Queue& queue) { return usage_of(queue).consumers; }

Refusal SharedUsage::check_consumer(const Queue& queue, bool is_exclusive) {
  queue.store().lock_out_others();
  const store::SharedStore::Usage usage = usage_of(queue);
  if (usage.is_exclusive || (is_exclusive && usage.consumers > 0)) return in_exclusive_use(queue);
  return std::nullopt;
}

bool SharedUsage::may_auto_delete(Queue& queue) {
  if (!queue.store().is_shared()) return true;
  if (lane_.now < no_deletions_until_) {
    if (std::ranges::count(postponed_, queue.id) == 0) postponed_.push_back(queue.id);
    return false;
  }
  // Without the lock, two brokers whose last consumers go at once could each leave it to the other.
  if (!queue.has_lost_last_consumer && is_used_elsewhere(queue)) return false;
  return !watcher_.prepare_change(DeleteQueue{queue.name}) && !queue.is_dropped &&
         !is_used_elsewhere(queue);
}

bool SharedUsage::is_used_elsewhere(Queue& queue) {
  const store::SharedStore::Usage usage = usage_of(queue);
  if (queue.has_lost_last_consumer && usage.consumers == 0) return false;
  cancel_auto_delete(queue);
  const std::optional<Duration>& longest = queue.spec().expiry.unused;
  if (!longest) return true;
  const Duration idle = usage.consumers > 0 ? Duration(0) : usage.idle.value_or(*longest);
  if (idle >= *longest) return false;
  const Duration wait =
      std::max(*longest - idle, usage.consumers > 0 ? kMinUsageCheckInterval : Duration(20));
  queue.unused_since = lane_.now + wait - *longest;
  queue.wake();
  return true;
}

void SharedUsage::on_new_session(bool follows_outage) {
  if (follows_outage) no_deletions_until_ = lane_.now + kWaitForOtherBrokers;
  for (Queue* queue : catalog_.all()) {
    if (!queue->is_durable()) continue;
    if (queue->spec().expiry.unused || queue->has_lost_last_consumer) queue->wake();
    if (queue->consumers.empty()) continue;
    lane_.queues_to_report.insert(queue->id);
    // Another broker may have given the queue to an exclusive consumer meanwhile.
    if (check_consumer(*queue, has_exclusive_consumer(*queue))) {
      workers_.end_consumers(*queue, {.lost = true});
    }
  }
}

void SharedUsage::report() {
  const std::set<QueueId> ids = std::exchange(lane_.queues_to_report, {});
  if (!lane_.store.is_usable()) return;
  if (lane_.now >= no_deletions_until_) {
    for (const QueueId id : std::exchange(postponed_, {})) {
      if (Queue* queue = catalog_.find_durable(id)) queue->wake();
    }
  }
  std::vector<store::SharedStore::OwnUsage> all;
  for (const QueueId id : ids) {
    if (const Queue* queue = catalog_.find_durable(id)) {
      all.push_back({id, queue->consumers.size(), has_exclusive_consumer(*queue)});
    }
  }
  if (!all.empty())
    lane_.store.call([&](store::Store& store) { store.sharing()->report_usage(all); });
}

}  // namespace holler::engine
