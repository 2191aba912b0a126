#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "broker/engine/api/limits.h"
#include "broker/engine/api/types.h"

namespace holler::engine {

// What the catalog has a cap on for the whole broker, besides queues.
enum class CatalogItem : std::uint8_t {
  kExchanges,  // Without the built-in ones.
  kBindings,
  kPatterns,
  kRules,
  kDefinitionBytes,  // Of exchanges, bindings and the settings of queues.
};

// How many of each item there are, or may be.
class ItemCounts {
 public:
  std::size_t& operator[](CatalogItem item) { return counts_.at(static_cast<std::size_t>(item)); }
  std::size_t operator[](CatalogItem item) const {
    return counts_.at(static_cast<std::size_t>(item));
  }

 private:
  std::array<std::size_t, static_cast<std::size_t>(CatalogItem::kDefinitionBytes) + 1> counts_{};
};

// For all namespaces together.
struct CatalogTotals {
  CatalogTotals(const Caps& caps, std::size_t memory_limit);

  const std::size_t max_queues;
  ItemCounts most;
  ItemCounts used;
};

// One namespace's part of those totals. With max_queues or max_memory it may have a tenth of each,
// or the same part as its max_queues is of the broker's, if that is more.
class CatalogShare {
 public:
  CatalogShare(const core::Namespace& ns, CatalogTotals& totals) : ns_(ns), totals_(totals) {}

  Refusal check(CatalogItem item, std::size_t more = 1) const;
  void add(CatalogItem item, std::size_t count = 1) {
    used_[item] += count;
    totals_.used[item] += count;
  }
  void remove(CatalogItem item, std::size_t count = 1) {
    used_[item] -= count;
    totals_.used[item] -= count;
  }

 private:
  std::size_t own_limit(CatalogItem item) const;

  const core::Namespace& ns_;
  CatalogTotals& totals_;
  ItemCounts used_;
};

}  // namespace holler::engine
