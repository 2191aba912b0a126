#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic_map.h"

namespace holler::engine {

// What the durable lane has changed in the catalog and not yet committed. A rollback would undo it,
// so a command that depends on any of it waits for the commit. All others go on.
class CatalogChanges {
 public:
  CatalogChanges() = default;
  CatalogChanges(const CatalogChanges&) = delete;
  CatalogChanges& operator=(const CatalogChanges&) = delete;
  ~CatalogChanges() { clear(); }

  void add(bool is_removal);
  // A queue or an exchange is being made or deleted, or its bindings are changing.
  void add_name(std::string_view name) { names_.emplace(name); }
  // A queue or history no longer takes these topics.
  void add_removed_pattern(std::string_view pattern) { patterns_.add(owner_, pattern); }
  void clear();

  bool any() const { return any_; }
  bool has_removals() const { return has_removals_; }
  bool has_exchange(std::string_view name) const { return names_.contains(name); }
  // Also true if it is the name of that queue's dead letters which has changed.
  bool has_queue(std::string_view name) const;
  bool has_removed_pattern_for(std::string_view topic);

 private:
  bool any_ = false;
  bool has_removals_ = false;
  std::set<std::string, std::less<>> names_;
  core::TopicMap patterns_;
  core::Placeholder owner_;
  std::vector<core::TopicMap::Target> matches_;
};

}  // namespace holler::engine
