#include "broker/store/postgres/history_rules.h"

#include <algorithm>

namespace holler::postgres {

RuleBook::RuleBook(const std::vector<store::KeepRule>& rules) {
  constexpr std::int64_t kEndless = INT64_MAX / 2;
  for (const store::KeepRule& rule : rules) {
    limits_.push_back({static_cast<std::int64_t>(std::min<std::uint64_t>(rule.count, kEndless)),
                       std::min(rule.age, core::Duration(kEndless))});
    entries_.emplace_back(index_, rule.pattern, limits_.back());
  }
}

bool RuleBook::wants(std::string_view topic, std::int64_t newer, core::Duration age) {
  return std::ranges::any_of(matching(topic), [&](const Limits* rule) {
    return newer < rule->count && (rule->age == core::Duration(0) || age < rule->age);
  });
}

std::int64_t RuleBook::widest(std::string_view topic) {
  std::int64_t count = 0;
  for (const Limits* rule : matching(topic)) count = std::max(count, rule->count);
  return count;
}

}  // namespace holler::postgres
