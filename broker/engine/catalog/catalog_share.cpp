#include "broker/engine/catalog/catalog_share.h"

#include <fmt/format.h>
#include <algorithm>
#include <string_view>

#include "broker/core/text/text.h"

namespace holler::engine {
namespace {

constexpr std::size_t kShareOfCappedNamespace = 10;
// In the order of CatalogItem.
constexpr auto kItemNames = std::to_array<std::string_view>(
    {"exchanges", "bindings", "patterns in its queues", "patterns with history",
     "bytes of exchanges, bindings and queue settings"});

}  // namespace

CatalogTotals::CatalogTotals(const Caps& caps, std::size_t memory_limit) : max_queues(caps.queues) {
  most[CatalogItem::kExchanges] = kMaxExchanges;
  most[CatalogItem::kBindings] = most[CatalogItem::kPatterns] = caps.bindings;
  most[CatalogItem::kRules] = caps.rules;
  most[CatalogItem::kDefinitionBytes] = std::min(kMaxDefinitionBytes, memory_limit / 3 * 2);
}

std::size_t CatalogShare::own_limit(CatalogItem item) const {
  const std::size_t most = totals_.most[item];
  const std::size_t queues = ns_.max_queues;
  if ((queues == 0 && ns_.max_memory == 0) || queues >= totals_.max_queues) return most;
  return std::max(
      {std::size_t{1}, most / kShareOfCappedNamespace, most * queues / totals_.max_queues});
}

Refusal CatalogShare::check(CatalogItem item, std::size_t more) const {
  if (more == 0) return std::nullopt;
  const std::string_view what = kItemNames.at(static_cast<std::size_t>(item));
  if (totals_.used[item] + more > totals_.most[item]) {
    if (item != CatalogItem::kDefinitionBytes) return too_many(what, totals_.most[item]);
    return Error{ErrorCode::kLimit,
                 "the memory for exchanges, bindings and queue settings is full; delete some"};
  }
  const std::size_t most = own_limit(item);
  if (used_[item] + more <= most) return std::nullopt;
  return Error{ErrorCode::kLimit, fmt::format("the namespace {} has a cap, and so may have {} {}",
                                              core::quote(ns_.name), most, what)};
}

}  // namespace holler::engine
