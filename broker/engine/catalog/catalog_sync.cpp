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

void CatalogSync::read_namespaces() {
  BufferedStore& durable = durable_lane_.store;
  const std::size_t left_out =
      durable.call([&](store::Store& store) { return durable.namespace_ids().read(store); });
  if (left_out == 0) return;
  warn_(fmt::format("{} namespace(s) of the store are not served, as a broker may have only {}",
                    left_out, core::NamespaceTable::kCapacity));
}

template <class Item>
void CatalogSync::sort_out(std::vector<Item> items, const auto& take) {
  BufferedStore& durable = durable_lane_.store;
  durable.call([&](store::Store& store) {
    for (Item& item : items) {
      const store::NamespaceId id = std::exchange(item.namespace_id, store::kDefaultNamespace);
      if (const auto ns = durable.namespace_ids().index_of(store, id)) take(*ns, std::move(item));
    }
  });
}

std::vector<CatalogSync::StoredQueue> CatalogSync::with_namespaces(
    std::vector<QueueRecord> records) {
  std::vector<StoredQueue> queues;
  sort_out(std::move(records), [&](NamespaceIndex ns, QueueRecord record) {
    queues.push_back({ns, std::move(record)});
  });
  return queues;
}

CatalogSync::RoutingByNamespace CatalogSync::read_routing() {
  StoredRouting stored = durable_lane_.store.call([](store::Store& store) {
    return StoredRouting{store.jobs().definitions(), store.history().rules()};
  });
  RoutingByNamespace routing;
  sort_out(std::move(stored.definitions), [&](NamespaceIndex ns, Definition definition) {
    routing[ns].definitions.push_back(std::move(definition));
  });
  sort_out(std::move(stored.rules),
           [&](NamespaceIndex ns, KeepRule rule) { routing[ns].rules.push_back(std::move(rule)); });
  for (const NamespaceCatalog* part : catalog_.parts()) routing.try_emplace(part->ns.index);
  return routing;
}

void CatalogSync::read(const ConsumerEnded& why) {
  read_namespaces();
  const std::vector<StoredQueue> queues = with_namespaces(
      durable_lane_.store.call([](store::Store& store) { return store.jobs().queues(); }));
  const RoutingByNamespace routing = read_routing();
  apply(queues, catalog_.all(), routing, why);
  catalog_.set_state(Catalog::State::kKnown);
}

void CatalogSync::read_changes(std::int64_t version) {
  std::optional<store::CatalogDiff> changes = durable_lane_.store.call(
      [=](store::Store& store) { return store.sharing()->catalog_changes(version); });
  if (!changes) {
    read();
    return;
  }
  // A new exchange may have to replace one in memory, which only replace_durable() does.
  const auto is_binding = [](const Definition& each) { return read_binding(each).has_value(); };
  if (changes->has_others) read_namespaces();
  const std::vector<StoredQueue> queues = with_namespaces(std::move(changes->queues));
  RoutingByNamespace routing;
  std::map<NamespaceIndex, std::vector<Definition>> new_bindings;
  if (changes->has_others || !std::ranges::all_of(changes->definitions, is_binding)) {
    routing = read_routing();
  } else {
    sort_out(std::move(changes->definitions), [&](NamespaceIndex ns, Definition binding) {
      new_bindings[ns].push_back(std::move(binding));
    });
  }

  std::vector<Queue*> loaded;
  for (const QueueId id : changes->queue_ids) {
    if (Queue* queue = catalog_.find_durable(id)) loaded.push_back(queue);
  }
  std::ranges::sort(loaded, {}, &Queue::name);
  apply(queues, loaded, routing, {});
  for (const auto& [ns, bindings] : new_bindings)
    catalog_.exchanges(ns).load(bindings, durable_lane_);
}

void CatalogSync::take_snapshot(NamespaceIndex ns, std::string_view queue_name) {
  const auto [entry, is_first] = snapshots_.try_emplace(ns);
  Snapshot& snapshot = entry->second;
  if (is_first) {
    snapshot.routing = {catalog_.exchanges(ns).definitions(durable_lane_),
                        catalog_.rules(ns).all()};
  }
  const Queue* queue = catalog_.find(ns, queue_name);
  for (; queue != nullptr && queue->is_durable(); queue = queue->dead_letter_queue) {
    // Only the first state counts, as that is the one that the store may go back to.
    if (!snapshot.queues.try_emplace(queue->name, Catalog::record_of(*queue)).second) break;
  }
}

void CatalogSync::roll_back() {
  const ConsumerEnded lost{.lost = true};
  if (durable_lane_.store.is_usable()) {
    read(lost);
  } else {
    std::vector<StoredQueue> queues;
    RoutingByNamespace routing;
    for (auto& [ns, snapshot] : snapshots_) {
      for (auto& [name, record] : snapshot.queues) queues.push_back({ns, std::move(record)});
      routing[ns] = std::move(snapshot.routing);
    }
    apply(queues, {}, routing, lost);
  }
  snapshots_.clear();
  wake_queues();
  catalog_.restore_memory_part();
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

void CatalogSync::apply(const std::vector<StoredQueue>& queues, const std::vector<Queue*>& loaded,
                        const RoutingByNamespace& routing, const ConsumerEnded& why) {
  std::unordered_map<QueueId, const StoredQueue*> stored;
  for (const StoredQueue& each : queues) stored[each.record.id] = &each;

  durable_lane_.store.set_syncing(true);
  // By name, so each queue comes before its dead-letter queue, which goes with it.
  for (Queue* queue : loaded) {
    if (!queue->is_durable() || queue->is_dropped) continue;
    // The id of a queue whose creation was rolled back can be given out again.
    const auto found = stored.find(queue->id);
    if (found == stored.end() || found->second->ns != queue->ns() ||
        found->second->record.name != queue->name)
      catalog_.drop(*queue, why);
  }
  for (const auto& [ns, record] : queues) {
    if (catalog_.find_durable(record.id) == nullptr)
      drop_queue_with_same_name(ns, record.name, why);
    if (Queue& queue = catalog_.load(ns, record, durable_lane_); queue.spec().expiry.unused)
      queue.wake();
  }
  for (const auto& [ns, record] : queues) {
    if (Queue* queue = catalog_.find_durable(record.id)) {
      queue->dead_letter_queue = catalog_.find_durable(record.dead_letters);
    }
  }
  for (const auto& [ns, own] : routing) {
    catalog_.exchanges(ns).replace_durable(own.definitions);
    catalog_.rules(ns).replace(own.rules, catalog_.state() == Catalog::State::kNotYetRead);
  }
  durable_lane_.store.set_syncing(false);
}

void CatalogSync::drop_queue_with_same_name(NamespaceIndex ns, const std::string& name,
                                            const ConsumerEnded& why) {
  Queue* queue = catalog_.find(ns, name);
  if (queue == nullptr || queue->name != name) return;
  queue = &catalog_.source_of(*queue);
  // A durable one was created in the transaction that has been rolled back.
  if (!queue->is_durable() && !queue->is_remote()) {
    warn_(fmt::format("the queue {} in memory is dropped, as a durable one has taken its name",
                      queue->full_name()));
  }
  catalog_.drop(*queue, queue->is_durable() ? why : ConsumerEnded());
}

}  // namespace holler::engine
