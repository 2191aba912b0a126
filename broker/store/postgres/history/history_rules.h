#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "broker/store/history_store.h"
#include "broker/store/sqlite/history_patterns.h"

namespace holler::postgres {

// The KEEP rules as they were at one moment.
class RuleSet {
 public:
  // Small enough to be added to a time or an ordinal.
  struct Limits {
    std::int64_t count = 0;
    core::Duration age{0};  // 0 is no limit.
  };

  explicit RuleSet(const std::vector<store::KeepRule>& rules);

  // Valid until the next call.
  const std::vector<const Limits*>& matching(std::string_view topic) { return index_.match(topic); }
  // Whether any rule wants a message that has `newer` ones after it in its topic.
  bool wants(std::string_view topic, std::int64_t newer, core::Duration age);
  // The most messages that any rule wants.
  std::int64_t max_count(std::string_view topic);

 private:
  sqlite::PatternIndex<const Limits> index_;
  std::deque<Limits> limits_;
  std::deque<sqlite::PatternIndex<const Limits>::Entry> entries_;
};

}  // namespace holler::postgres
