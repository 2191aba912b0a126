#include "broker/store/postgres/history/history_rules.h"

#include <algorithm>

namespace holler::postgres {

RuleSet::RuleSet(const std::vector<store::KeepRule>& rules) {
  constexpr std::int64_t kUnlimited = INT64_MAX / 2;
  for (const store::KeepRule& rule : rules) {
    limits_.push_back({static_cast<std::int64_t>(std::min<std::uint64_t>(rule.count, kUnlimited)),
                       std::min(rule.age, core::Duration(kUnlimited))});
    entries_.emplace_back(index_, rule.namespace_id, rule.pattern, limits_.back());
  }
}

bool RuleSet::wants(store::NamespaceId namespace_id, std::string_view topic, std::int64_t newer,
                    core::Duration age) {
  return std::ranges::any_of(matching(namespace_id, topic), [&](const Limits* rule) {
    return newer < rule->count && (rule->age == core::Duration(0) || age < rule->age);
  });
}

std::int64_t RuleSet::max_count(store::NamespaceId namespace_id, std::string_view topic) {
  std::int64_t count = 0;
  for (const Limits* rule : matching(namespace_id, topic)) count = std::max(count, rule->count);
  return count;
}

}  // namespace holler::postgres
