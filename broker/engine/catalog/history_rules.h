#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/catalog/catalog_share.h"
#include "broker/engine/lane/lane.h"

namespace holler::engine {

// Which topics of one namespace have history. It tells the shards of each pattern that comes or
// goes. Only the durable lane changes it.
class HistoryRules {
 public:
  HistoryRules(NamespaceIndex ns, Lane& durable_lane, CatalogShare& share)
      : ns_(ns), durable_lane_(durable_lane), share_(share) {}

  // The store must be usable.
  Refusal keep(const Keep& command);
  Refusal forget(const std::string& pattern);
  // Makes these the rules, and changes no store.
  void replace(const std::vector<KeepRule>& rules, bool is_first_read);

  bool is_kept(std::string_view topic) { return patterns_.match(topic, targets_) > 0; }
  bool may_be_kept(std::string_view pattern) const;
  // True if the topic has history, and the rules are still those first read from the shared store.
  // A shard may have published before it knew them.
  bool was_kept_before_first_read(std::string_view topic) {
    return has_only_first_rules_ && is_kept(topic);
  }
  std::vector<KeepRule> all() const;

 private:
  void add(const KeepRule& rule);
  void remove(const std::string& pattern);

  const NamespaceIndex ns_;
  Lane& durable_lane_;
  CatalogShare& share_;
  std::map<std::string, KeepRule, std::less<>> rules_;
  core::TopicMap patterns_;
  core::Placeholder pattern_owner_;
  std::vector<core::TopicMap::Target> targets_;
  bool has_only_first_rules_ = false;
};

}  // namespace holler::engine
