#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>

#include "broker/engine/api/types.h"

namespace holler::engine {

// Translates between this process's indexes of namespaces and one store's ids, by their names. For
// the durable store only the durable lane uses it, and may do so with the engine's lock released.
class NamespaceIds {
 public:
  explicit NamespaceIds(core::NamespaceTable& table) : table_(table) {}

  // Empty if nothing has been stored in it, as far as this broker knows.
  std::optional<store::NamespaceId> find(NamespaceIndex ns) const {
    if (ns == kRootNamespace) return store::kDefaultNamespace;
    const auto found = ids_.find(ns);
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }
  store::NamespaceId find_or_create(store::Store& store, NamespaceIndex ns);
  // Empty if this process has no room for one more namespace.
  std::optional<NamespaceIndex> index_of(store::Store& store, store::NamespaceId id);

  // After a rollback, or when other brokers may have created some. Returns how many of the store's
  // namespaces this process has no room for.
  std::size_t read(store::Store& store);

 private:
  core::NamespaceTable& table_;
  std::unordered_map<NamespaceIndex, store::NamespaceId> ids_;
  std::unordered_map<store::NamespaceId, std::optional<NamespaceIndex>> indexes_;
};

}  // namespace holler::engine
