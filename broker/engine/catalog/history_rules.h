#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/lane/lane.h"

namespace holler::engine {

// Which topics have history. It tells the shards of each pattern that comes or goes. Only the
// durable lane changes it.
class HistoryRules {
 public:
  HistoryRules(Lane& disk, std::size_t max_rules) : disk_(disk), max_rules_(max_rules) {}

  // The store must be usable.
  Refusal keep(const Keep& command);
  Refusal forget(const std::string& pattern);
  // Makes these the rules, and changes no store.
  void replace(const std::vector<KeepRule>& rules, bool is_first_read);

  bool is_kept(std::string_view topic) { return patterns_.match(topic, targets_) > 0; }
  bool may_be_kept(std::string_view pattern) const;
  // Whether it is kept by a rule that a shard can have missed only because it published before the
  // shared store was first read.
  bool was_kept_before_first_read(std::string_view topic) {
    return has_only_first_rules_ && is_kept(topic);
  }
  std::vector<KeepRule> all() const;

 private:
  void add(const KeepRule& rule);
  void remove(const std::string& pattern);

  Lane& disk_;
  const std::size_t max_rules_;
  std::map<std::string, KeepRule, std::less<>> rules_;
  core::TopicMap patterns_;
  core::Placeholder history_;
  std::vector<core::TopicMap::Target> targets_;
  bool has_only_first_rules_ = false;
};

}  // namespace holler::engine
