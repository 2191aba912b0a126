#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "broker/store/history_store.h"
#include "broker/store/pattern_index.h"

namespace holler::postgres {

// A snapshot of the KEEP rules, indexed by pattern. Readers share it with the HistoryLog.
class RuleSet {
 public:
  // Small enough to be added to a time or an ordinal.
  struct Limits {
    std::int64_t count = 0;
    core::Duration age{0};  // 0 is no limit.
  };

  explicit RuleSet(const std::vector<store::KeepRule>& rules);

  // Valid until the next call.
  const std::vector<const Limits*>& matching(store::NamespaceId namespace_id,
                                             std::string_view topic) {
    return index_.match(namespace_id, topic);
  }
  // Whether any rule wants a message that has `newer` ones after it in its topic.
  bool wants(store::NamespaceId namespace_id, std::string_view topic, std::int64_t newer,
             core::Duration age);
  // The most messages that any rule wants.
  std::int64_t max_count(store::NamespaceId namespace_id, std::string_view topic);

 private:
  store::PatternIndex<const Limits> index_;
  std::deque<Limits> limits_;
  std::deque<store::PatternIndex<const Limits>::Entry> entries_;
};

}  // namespace holler::postgres
