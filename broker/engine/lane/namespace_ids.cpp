#include "broker/engine/lane/namespace_ids.h"

#include <vector>

namespace holler::engine {

store::NamespaceId NamespaceIds::find_or_create(store::Store& store, NamespaceIndex ns) {
  if (const auto id = find(ns)) return *id;
  const store::NamespaceId id = store.create_namespace(table_.at(ns).name);
  ids_[ns] = id;
  indexes_[id] = ns;
  return id;
}

std::optional<NamespaceIndex> NamespaceIds::index_of(store::Store& store, store::NamespaceId id) {
  if (id == store::kDefaultNamespace) return kRootNamespace;
  // A shared store's feed may show a namespace before this broker has read the catalog again.
  if (!indexes_.contains(id)) read(store);
  return indexes_[id];
}

std::size_t NamespaceIds::read(store::Store& store) {
  const std::vector<store::Namespace> stored = store.namespaces();
  ids_.clear();
  indexes_.clear();
  for (const auto& [id, name] : stored) {
    const core::Namespace* known = table_.find_or_add(name);
    indexes_[id] = known != nullptr ? std::optional(known->index) : std::nullopt;
    if (known != nullptr) ids_[known->index] = id;
  }
  return indexes_.size() - ids_.size();
}

}  // namespace holler::engine
