#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// Makes the durable part of the catalog match the durable store: when that is opened, after a
// rollback, and when other brokers have changed it. Only the durable lane uses it.
class CatalogSync {
 public:
  CatalogSync(Catalog& catalog, Lane& durable_lane, const Warn& warn)
      : catalog_(catalog), durable_lane_(durable_lane), warn_(warn) {}

  // Opens the store, if need be, and takes in what it has.
  Refusal open();
  // `why` is for the consumers of queues that turn out to be gone.
  void read(const ConsumerEnded& why = {});
  // Reads only what other brokers have changed in a shared store since that version.
  void read_changes(std::int64_t version);

  // Before something is removed from a shared store, with the name of the queue that it affects, if
  // any. If the commit fails, the store cannot be read until it is back, and publishes that may be
  // routed there must be refused meanwhile.
  void take_snapshot(NamespaceIndex ns, std::string_view queue_name);
  void committed() { snapshots_.clear(); }
  void roll_back();

 private:
  // All of a namespace's durable catalog but its queues: exchanges, bindings and rules of history.
  struct StoredRouting {
    std::vector<Definition> definitions;
    std::vector<KeepRule> rules;
  };
  using RoutingByNamespace = std::map<NamespaceIndex, StoredRouting>;

  struct StoredQueue {
    NamespaceIndex ns = kRootNamespace;
    QueueRecord record;
  };

  struct Snapshot {
    StoredRouting routing;
    std::map<std::string, QueueRecord> queues;  // By name.
  };

  void read_namespaces();
  // Calls `take` with each item and the index of its namespace. The item loses the store's id.
  template <class Item>
  void sort_out(std::vector<Item> items, const auto& take);
  std::vector<StoredQueue> with_namespaces(std::vector<QueueRecord> records);
  // It has an entry for each namespace that has a part of the catalog, even if nothing is stored.
  RoutingByNamespace read_routing();
  // Loads `queues`, and drops those of `loaded` (sorted by name) that are not among them.
  void apply(const std::vector<StoredQueue>& queues, const std::vector<Queue*>& loaded,
             const RoutingByNamespace& routing, const ConsumerEnded& why);
  // Forgets what was known of the jobs of each durable queue, and wakes those that need attention.
  void wake_queues();
  void drop_queue_with_same_name(NamespaceIndex ns, const std::string& name,
                                 const ConsumerEnded& why);

  Catalog& catalog_;
  Lane& durable_lane_;
  const Warn& warn_;
  std::map<NamespaceIndex, Snapshot> snapshots_;
};

}  // namespace holler::engine
