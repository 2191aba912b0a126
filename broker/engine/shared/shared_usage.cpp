#include "broker/engine/shared/shared_usage.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/engine/dispatch/auto_delete.h"

namespace holler::engine {
namespace {

constexpr Duration kMinUsageCheckInterval = std::chrono::seconds(1);

store::SharedStore::Usage usage_of(const Queue& queue) {
  if (!queue.store().is_shared()) return {};
  return queue.store().call([&](store::Store& store) { return store.sharing()->usage(queue.id); });
}

bool has_exclusive_consumer(const Queue& queue) {
  return queue.has_active_consumer ||
         (!queue.consumers.empty() && queue.consumers.front()->exclusive);
}

}  // namespace

std::size_t SharedUsage::other_consumers(const Queue& queue) { return usage_of(queue).consumers; }

Refusal SharedUsage::check_consumer(const Queue& queue, bool is_exclusive) {
  if (queue.spec().has_single_active_consumer) return std::nullopt;
  queue.store().lock_out_others();
  const store::SharedStore::Usage usage = usage_of(queue);
  if (usage.is_exclusive || (is_exclusive && usage.consumers > 0)) return in_exclusive_use(queue);
  return std::nullopt;
}

bool SharedUsage::may_auto_delete(Queue& queue) {
  if (!queue.store().is_shared()) return true;
  // Without the lock, two brokers whose last consumers go at once could each leave it to the other.
  if (!queue.has_lost_last_consumer && is_used_elsewhere(queue)) return false;
  return !watcher_.prepare_change(queue.ns(), DeleteQueue{queue.name}) && !queue.is_dropped &&
         !is_used_elsewhere(queue);
}

bool SharedUsage::is_used_elsewhere(Queue& queue) {
  const store::SharedStore::Usage usage = usage_of(queue);
  const bool may_have_consumers = usage.consumers > 0 || usage.has_lost_broker;
  if (queue.has_lost_last_consumer && !may_have_consumers) return false;
  cancel_auto_delete(queue);
  const std::optional<Duration>& longest = queue.spec().expiry.unused;
  if (!longest) return true;
  const Duration idle = may_have_consumers ? Duration(0) : usage.idle.value_or(*longest);
  if (idle >= *longest) return false;
  const Duration wait =
      std::max(*longest - idle, may_have_consumers ? kMinUsageCheckInterval : Duration(20));
  queue.unused_since = queue.lane->now + wait - *longest;
  queue.wake();
  return true;
}

void SharedUsage::on_new_session() {
  std::optional<std::unordered_map<QueueId, std::size_t>> others;
  for (Queue* queue : catalog_.all()) {
    if (!queue->is_durable()) continue;
    // It may have been declared again, and filled, through another broker meanwhile.
    cancel_auto_delete(*queue);
    queue->has_active_consumer = false;
    if (queue->spec().expiry.unused) queue->wake();
    if (queue->consumers.empty()) continue;
    lane_.queues_to_report.insert(queue->id);
    if (!others)
      others =
          lane_.store.call([](store::Store& store) { return store.sharing()->other_consumers(); });
    // Another broker may have taken consumers that exclude these.
    const bool is_exclusive = has_exclusive_consumer(*queue);
    if (others->contains(queue->id) && (is_exclusive || others->at(queue->id) == 1) &&
        check_consumer(*queue, is_exclusive)) {
      workers_.end_consumers(*queue, {.lost = true});
    }
  }
}

void SharedUsage::report() {
  const std::set<QueueId> ids = std::exchange(lane_.queues_to_report, {});
  if (!lane_.store.is_usable()) return;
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
