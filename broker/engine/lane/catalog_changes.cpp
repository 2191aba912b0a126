#include "broker/engine/lane/catalog_changes.h"

#include "broker/core/topic/topic.h"
#include "broker/engine/api/names.h"

namespace holler::engine {

void CatalogChanges::add(bool is_removal) {
  any_ = true;
  has_removals_ |= is_removal;
}

void CatalogChanges::clear() {
  any_ = has_removals_ = false;
  names_.clear();
  patterns_.remove_all(owner_, [](std::string_view) {});
}

bool CatalogChanges::has_queue(std::string_view name) const {
  if (names_.empty()) return false;
  const std::string shown = shown_name(name);
  return names_.contains(name) || names_.contains(shown) ||
         names_.contains(former_shown_name(name)) ||
         names_.contains(shown + std::string(core::kDeadSuffix));
}

bool CatalogChanges::has_removed_pattern_for(std::string_view topic) {
  return has_removals_ && patterns_.match(topic, matches_) > 0;
}

}  // namespace holler::engine
