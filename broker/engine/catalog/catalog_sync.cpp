#include "broker/engine/catalog/catalog_sync.h"

#include <fmt/format.h>

#include <unordered_map>

#include "broker/core/topic/topic.h"

namespace holler::engine {

Refusal CatalogSync::open() {
  const bool was_open = disk_.store.is_open();
  if (auto refusal = disk_.store.open()) return refusal;
  if (was_open) return std::nullopt;
  if (disk_.store.is_shared()) {
    // Until SharedStoreWatcher has reached it.
    disk_.store.set_failure(store_is_away());
    catalog_.set_state(Catalog::State::kNotYetRead);
    return disk_.store.failure();
  }
  read();
  wake_queues();
  return std::nullopt;
}

void CatalogSync::read(const ConsumerEnded& why) {
  Snapshot snapshot = disk_.store.call([](store::Store& store) {
    return Snapshot{store.jobs().queues(), store.jobs().definitions(), store.history().rules()};
  });
  apply(snapshot, why);
  catalog_.set_state(Catalog::State::kKnown);
}

void CatalogSync::save() {
  if (saved_ || !disk_.store.is_shared()) return;
  saved_ = {.definitions = catalog_.exchanges().durable_definitions(),
            .rules = catalog_.rules().all()};
  for (const Queue* queue : catalog_.all()) {
    if (queue->is_durable()) saved_->queues.push_back(Catalog::record_of(*queue));
  }
}

void CatalogSync::roll_back() {
  const ConsumerEnded lost{.lost = true};
  if (disk_.store.is_usable()) {
    read(lost);
  } else if (saved_) {
    apply(*saved_, lost);
  }
  saved_.reset();
  wake_queues();
  catalog_.exchanges().restore_memory_part(
      [this](std::string_view name) { return catalog_.find(name); });
}

void CatalogSync::wake_queues() {
  const bool is_usable = disk_.store.is_usable();
  const BufferedStore::AllCounts with_jobs =
      is_usable ? disk_.store.all_counts() : BufferedStore::AllCounts();
  for (Queue* queue : catalog_.all()) {
    if (!queue->is_durable()) continue;
    queue->hints = {};
    if (with_jobs.contains(queue->id) || queue->spec().expiry.unused || queue->is_abandoned)
      queue->wake();
  }
}

void CatalogSync::apply(const Snapshot& snapshot, const ConsumerEnded& why) {
  std::unordered_map<QueueId, const QueueRecord*> stored;
  for (const QueueRecord& record : snapshot.queues) stored[record.id] = &record;

  disk_.store.set_syncing(true);
  // By name, so each queue comes before its dead-letter queue, which goes with it.
  for (Queue* queue : catalog_.all()) {
    if (!queue->is_durable() || queue->is_dropped) continue;
    // The id of a queue whose creation was rolled back can be given out again.
    const auto found = stored.find(queue->id);
    if (found == stored.end() || found->second->name != queue->name) catalog_.drop(*queue, why);
  }
  for (const QueueRecord& record : snapshot.queues) {
    if (catalog_.find_durable(record.id) == nullptr) drop_namesake(record.name);
    catalog_.load(record, disk_);
  }
  for (const QueueRecord& record : snapshot.queues) {
    catalog_.find_durable(record.id)->dead_letter_queue =
        catalog_.find_durable(record.dead_letters);
  }
  catalog_.exchanges().replace_durable(
      snapshot.definitions, [this](std::string_view name) { return catalog_.find(name); });
  catalog_.rules().replace(snapshot.rules, catalog_.state() == Catalog::State::kNotYetRead);
  disk_.store.set_syncing(false);
}

void CatalogSync::drop_namesake(const std::string& name) {
  Queue* queue = catalog_.find(name);
  if (queue == nullptr || queue->is_durable() || queue->name != name) return;
  if (queue->spec().is_dead_letter_queue()) {
    queue = catalog_.find(name.substr(0, name.size() - core::kDeadSuffix.size()));
  }
  warn_(fmt::format("the queue {} in memory is dropped, as a durable one has taken its name",
                    queue->name));
  catalog_.drop(*queue);
}

}  // namespace holler::engine
