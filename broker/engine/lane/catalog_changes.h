#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/types.h"

namespace holler::engine {

// What the durable lane has changed in the catalog and not yet committed. A rollback would undo it,
// so a command that depends on any of it waits for the commit. All others go on.
class CatalogChanges {
 public:
  void add(bool is_removal);
  // A queue or an exchange is being made or deleted, or its bindings are changing.
  void add_name(NamespaceIndex ns, std::string_view name) { by_namespace_[ns].names.emplace(name); }
  // A queue or history no longer takes these topics.
  void add_removed_pattern(NamespaceIndex ns, std::string_view pattern);
  void clear();

  bool any() const { return any_; }
  bool has_removals() const { return has_removals_; }
  bool has_exchange(NamespaceIndex ns, std::string_view name) const {
    const auto found = by_namespace_.find(ns);
    return found != by_namespace_.end() && found->second.names.contains(name);
  }
  // Also true if it is the name of that queue's dead letters which has changed.
  bool has_queue(NamespaceIndex ns, std::string_view name) const;
  bool has_removed_pattern_for(NamespaceIndex ns, std::string_view topic);

 private:
  struct InNamespace {
    std::set<std::string, std::less<>> names;
    core::TopicMap removed_patterns;
    core::Placeholder owner;
  };

  bool any_ = false;
  bool has_removals_ = false;
  std::map<NamespaceIndex, InNamespace> by_namespace_;
  std::vector<core::TopicMap::Target> matches_;
};

}  // namespace holler::engine
