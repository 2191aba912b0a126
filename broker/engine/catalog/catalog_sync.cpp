#include "broker/engine/catalog/catalog_sync.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "broker/core/topic/topic.h"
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

CatalogSync::Routes CatalogSync::read_routes() {
  return durable_lane_.store.call([](store::Store& store) {
    return Routes{store.jobs().definitions(), store.history().rules()};
  });
}

void CatalogSync::read(const ConsumerEnded& why) {
  const auto records =
      durable_lane_.store.call([](store::Store& store) { return store.jobs().queues(); });
  const std::optional<Routes> routes = read_routes();
  apply(records, catalog_.all(), routes, why);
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
  std::optional<Routes> routes;
  if (changes->has_others || !std::ranges::all_of(changes->definitions, is_binding))
    routes = read_routes();

  std::vector<Queue*> known;
  for (const QueueId id : changes->queue_ids) {
    if (Queue* queue = catalog_.find_durable(id)) known.push_back(queue);
  }
  std::ranges::sort(known, {}, &Queue::name);
  apply(changes->queues, known, routes, {});
  if (routes) return;
  for (const Definition& binding : changes->definitions) {
    catalog_.exchanges().load(binding, durable_lane_,
                              [this](std::string_view name) { return catalog_.find(name); });
  }
}

void CatalogSync::save(std::string_view queue_name) {
  if (!saved_)
    saved_ = Saved{.routes = {catalog_.exchanges().durable_definitions(), catalog_.rules().all()}};
  const Queue* queue = catalog_.find(queue_name);
  for (; queue != nullptr && queue->is_durable(); queue = queue->dead_letter_queue) {
    // Only the first state counts, as that is the one that the store may go back to.
    if (!saved_->queues.try_emplace(queue->name, Catalog::record_of(*queue)).second) break;
  }
}

void CatalogSync::roll_back() {
  const ConsumerEnded lost{.lost = true};
  if (durable_lane_.store.is_usable()) {
    read(lost);
  } else if (saved_) {
    std::vector<QueueRecord> records;
    for (auto& [name, record] : saved_->queues) records.push_back(std::move(record));
    apply(records, {}, std::move(saved_->routes), lost);
  }
  saved_.reset();
  wake_queues();
  catalog_.exchanges().restore_memory_part(
      [this](std::string_view name) { return catalog_.find(name); });
}

void CatalogSync::wake_queues() {
  const bool is_usable = durable_lane_.store.is_usable();
  const BufferedStore::AllCounts with_jobs =
      is_usable ? durable_lane_.store.all_counts() : BufferedStore::AllCounts();
  for (Queue* queue : catalog_.all()) {
    if (!queue->is_durable()) continue;
    queue->hints = {};
    if (with_jobs.contains(queue->id) || queue->spec().expiry.unused || queue->is_abandoned)
      queue->wake();
  }
}

void CatalogSync::apply(const std::vector<QueueRecord>& records, const std::vector<Queue*>& known,
                        const std::optional<Routes>& routes, const ConsumerEnded& why) {
  std::unordered_map<QueueId, const QueueRecord*> stored;
  for (const QueueRecord& record : records) stored[record.id] = &record;

  durable_lane_.store.set_syncing(true);
  // By name, so each queue comes before its dead-letter queue, which goes with it.
  for (Queue* queue : known) {
    if (!queue->is_durable() || queue->is_dropped) continue;
    // The id of a queue whose creation was rolled back can be given out again.
    const auto found = stored.find(queue->id);
    if (found == stored.end() || found->second->name != queue->name) catalog_.drop(*queue, why);
  }
  for (const QueueRecord& record : records) {
    if (catalog_.find_durable(record.id) == nullptr) drop_queue_with_same_name(record.name, why);
    catalog_.load(record, durable_lane_);
  }
  for (const QueueRecord& record : records) {
    if (Queue* queue = catalog_.find_durable(record.id))
      queue->dead_letter_queue = catalog_.find_durable(record.dead_letters);
  }
  if (routes) {
    catalog_.exchanges().replace_durable(
        routes->definitions, [this](std::string_view name) { return catalog_.find(name); });
    catalog_.rules().replace(routes->rules, catalog_.state() == Catalog::State::kNotYetRead);
  }
  durable_lane_.store.set_syncing(false);
}

void CatalogSync::drop_queue_with_same_name(const std::string& name, const ConsumerEnded& why) {
  Queue* queue = catalog_.find(name);
  if (queue == nullptr || queue->name != name) return;
  if (queue->spec().is_dead_letter_queue()) {
    Queue* source = catalog_.find(name.substr(0, name.size() - core::kDeadSuffix.size()));
    if (source != nullptr && source->dead_letter_queue == queue) queue = source;
  }
  // It was created in the transaction that has been rolled back.
  if (queue->is_durable()) {
    catalog_.drop(*queue, why);
    return;
  }
  warn_(fmt::format("the queue {} in memory is dropped, as a durable one has taken its name",
                    queue->name));
  catalog_.drop(*queue);
}

}  // namespace holler::engine
