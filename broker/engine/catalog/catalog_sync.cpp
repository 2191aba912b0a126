#include "broker/engine/catalog/catalog_sync.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "broker/engine/exchanges/definitions.h"

namespace holler::engine {

Refusal CatalogSync::open() {
  const bool was_open = durable_lane_.store.is_open();
  if (auto refusal = durable_lane_.store.open()) return refusal;
  if (was_open) return std::nullopt;
  if (durable_lane_.store.is_shared()) {
    // Until SharedStoreWatcher has reached it.
    durable_lane_.store.set_failure(store_unavailable());
    catalog_.set_state(Catalog::State::kNotYetRead);
    return durable_lane_.store.failure();
  }
  read();
  wake_queues();
  return std::nullopt;
}

CatalogSync::StoredRouting CatalogSync::read_routing() {
  return durable_lane_.store.call([](store::Store& store) {
    return StoredRouting{store.jobs().definitions(), store.history().rules()};
  });
}

void CatalogSync::read(const ConsumerEnded& why) {
  const auto records =
      durable_lane_.store.call([](store::Store& store) { return store.jobs().queues(); });
  const std::optional<StoredRouting> routing = read_routing();
  apply(records, catalog_.all(), routing, why);
  catalog_.set_state(Catalog::State::kKnown);
}

void CatalogSync::read_changes(std::int64_t version) {
  const std::optional<store::CatalogDiff> changes = durable_lane_.store.call(
      [=](store::Store& store) { return store.sharing()->catalog_changes(version); });
  if (!changes) {
    read();
    return;
  }
  // A new exchange may have to replace one in memory, which only replace_durable() does.
  const auto is_binding = [](const Definition& each) { return read_binding(each).has_value(); };
  std::optional<StoredRouting> routing;
  if (changes->has_others || !std::ranges::all_of(changes->definitions, is_binding)) {
    routing = read_routing();
  }

  std::vector<Queue*> loaded;
  for (const QueueId id : changes->queue_ids) {
    if (Queue* queue = catalog_.find_durable(id)) loaded.push_back(queue);
  }
  std::ranges::sort(loaded, {}, &Queue::name);
  apply(changes->queues, loaded, routing, {});
  if (!routing) catalog_.exchanges().load(changes->definitions, durable_lane_);
}

void CatalogSync::take_snapshot(std::string_view queue_name) {
  if (!snapshot_) {
    snapshot_ = Snapshot{{catalog_.exchanges().definitions(durable_lane_), catalog_.rules().all()}};
  }
  const Queue* queue = catalog_.find(queue_name);
  for (; queue != nullptr && queue->is_durable(); queue = queue->dead_letter_queue) {
    // Only the first state counts, as that is the one that the store may go back to.
    if (!snapshot_->queues.try_emplace(queue->name, Catalog::record_of(*queue)).second) break;
  }
}

void CatalogSync::roll_back() {
  const ConsumerEnded lost{.lost = true};
  if (durable_lane_.store.is_usable()) {
    read(lost);
  } else if (snapshot_) {
    std::vector<QueueRecord> records;
    for (auto& [name, record] : snapshot_->queues) records.push_back(std::move(record));
    apply(records, {}, std::move(snapshot_->routing), lost);
  }
  snapshot_.reset();
  wake_queues();
  catalog_.exchanges().restore_memory_part();
}

void CatalogSync::wake_queues() {
  const bool is_usable = durable_lane_.store.is_usable();
  const BufferedStore::AllCounts with_jobs =
      is_usable ? durable_lane_.store.all_counts() : BufferedStore::AllCounts();
  for (Queue* queue : catalog_.all()) {
    if (!queue->is_durable()) continue;
    queue->hints = {};
    if (with_jobs.contains(queue->id) || queue->spec().expiry.unused ||
        queue->has_lost_last_consumer) {
      queue->wake();
    }
  }
}

void CatalogSync::apply(const std::vector<QueueRecord>& records, const std::vector<Queue*>& loaded,
                        const std::optional<StoredRouting>& routing, const ConsumerEnded& why) {
  std::unordered_map<QueueId, const QueueRecord*> stored;
  for (const QueueRecord& record : records) stored[record.id] = &record;

  durable_lane_.store.set_syncing(true);
  // By name, so each queue comes before its dead-letter queue, which goes with it.
  for (Queue* queue : loaded) {
    if (!queue->is_durable() || queue->is_dropped) continue;
    // The id of a queue whose creation was rolled back can be given out again.
    const auto found = stored.find(queue->id);
    if (found == stored.end() || found->second->name != queue->name) catalog_.drop(*queue, why);
  }
  for (const QueueRecord& record : records) {
    if (catalog_.find_durable(record.id) == nullptr) drop_queue_with_same_name(record.name, why);
    if (Queue& queue = catalog_.load(record, durable_lane_); queue.spec().expiry.unused)
      queue.wake();
  }
  for (const QueueRecord& record : records) {
    if (Queue* queue = catalog_.find_durable(record.id)) {
      queue->dead_letter_queue = catalog_.find_durable(record.dead_letters);
    }
  }
  if (routing) {
    catalog_.exchanges().replace_durable(routing->definitions);
    catalog_.rules().replace(routing->rules, catalog_.state() == Catalog::State::kNotYetRead);
  }
  durable_lane_.store.set_syncing(false);
}

void CatalogSync::drop_queue_with_same_name(const std::string& name, const ConsumerEnded& why) {
  Queue* queue = catalog_.find(name);
  if (queue == nullptr || queue->name != name) return;
  queue = &catalog_.source_of(*queue);
  // A durable one was created in the transaction that has been rolled back.
  if (!queue->is_durable() && !queue->is_remote()) {
    warn_(fmt::format("the queue {} in memory is dropped, as a durable one has taken its name",
                      queue->name));
  }
  catalog_.drop(*queue, queue->is_durable() ? why : ConsumerEnded());
}

}  // namespace holler::engine
