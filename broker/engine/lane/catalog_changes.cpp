#include "broker/engine/lane/catalog_changes.h"

#include "broker/core/topic/topic.h"
#include "broker/engine/api/names.h"

namespace holler::engine {

void CatalogChanges::add(bool is_removal) {
  any_ = true;
  has_removals_ |= is_removal;
}

void CatalogChanges::add_removed_pattern(NamespaceIndex ns, std::string_view pattern) {
  InNamespace& changes = by_namespace_[ns];
  changes.removed_patterns.add(changes.owner, pattern);
}

void CatalogChanges::clear() {
  any_ = has_removals_ = false;
  by_namespace_.clear();
}

bool CatalogChanges::has_queue(NamespaceIndex ns, std::string_view name) const {
  const auto found = by_namespace_.find(ns);
  if (found == by_namespace_.end()) return false;
  const auto& names = found->second.names;
  const std::string shown = shown_name(name);
  return names.contains(name) || names.contains(shown) || names.contains(former_shown_name(name)) ||
         names.contains(shown + std::string(core::kDeadSuffix));
}

bool CatalogChanges::has_removed_pattern_for(NamespaceIndex ns, std::string_view topic) {
  if (!has_removals_) return false;
  const auto found = by_namespace_.find(ns);
  return found != by_namespace_.end() && found->second.removed_patterns.match(topic, matches_) > 0;
}

}  // namespace holler::engine
