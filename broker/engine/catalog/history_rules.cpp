#include "broker/engine/catalog/history_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "broker/core/topic/topic.h"

namespace holler::engine {

Refusal HistoryRules::keep(const Keep& command) {
  const auto found = rules_.find(command.pattern);
  if (auto refusal = share_.check(CatalogItem::kRules, found == rules_.end() ? 1 : 0))
    return refusal;
  // A repeat that states nothing must not fall back to the defaults, which could trim what is kept.
  KeepRule rule = found == rules_.end() ? KeepRule{command.pattern} : found->second;
  rule.count = command.count.value_or(rule.count);
  rule.age = command.age.value_or(rule.age);
  if (found != rules_.end() && rule == found->second) return std::nullopt;
  durable_lane_.store.change_catalog(BufferedStore::Change::kAddition, [&](store::Store& store) {
    KeepRule stored = rule;
    stored.namespace_id = durable_lane_.store.namespace_ids().find_or_create(store, ns_);
    store.history().keep(stored, durable_lane_.now);
  });
  add(rule);
  return std::nullopt;
}

Refusal HistoryRules::forget(const std::string& pattern) {
  if (!rules_.contains(pattern)) {
    if (auto malformed = core::check_pattern(pattern)) return malformed;
    return Error{ErrorCode::kNotKept,
                 fmt::format("no history is kept under the pattern {}", pattern)};
  }
  if (durable_lane_.store.failure()) return durable_lane_.store.failure();
  durable_lane_.store.change_catalog(BufferedStore::Change::kRemoval, [&](store::Store& store) {
    store.history().forget(pattern, durable_lane_.now,
                           durable_lane_.store.namespace_ids().find_or_create(store, ns_));
  });
  durable_lane_.store.changes().add_removed_pattern(ns_, pattern);
  remove(pattern);
  return std::nullopt;
}

void HistoryRules::replace(const std::vector<KeepRule>& rules, bool is_first_read) {
  std::unordered_set<std::string_view> wanted;
  for (const KeepRule& rule : rules) wanted.insert(rule.pattern);
  for (const KeepRule& rule : all()) {
    if (!wanted.contains(rule.pattern)) remove(rule.pattern);
  }
  for (const KeepRule& rule : rules) add(rule);
  has_only_first_rules_ |= is_first_read;
}

void HistoryRules::add(const KeepRule& rule) {
  if (!rules_.insert_or_assign(rule.pattern, rule).second) return;
  has_only_first_rules_ = false;
  share_.add(CatalogItem::kRules);
  patterns_.add(pattern_owner_, rule.pattern);
  durable_lane_.events.push_back(
      {0, PatternChanged{.pattern = rule.pattern, .kept = true, .added = true, .ns = ns_}});
}

void HistoryRules::remove(const std::string& pattern) {
  rules_.erase(pattern);
  share_.remove(CatalogItem::kRules);
  patterns_.remove(pattern_owner_, pattern);
  durable_lane_.events.push_back({0, PatternChanged{.pattern = pattern, .kept = true, .ns = ns_}});
}

bool HistoryRules::may_be_kept(std::string_view pattern) const {
  return std::ranges::any_of(rules_,
                             [&](const auto& rule) { return core::overlap(rule.first, pattern); });
}

std::vector<KeepRule> HistoryRules::all() const {
  std::vector<KeepRule> rules;
  rules.reserve(rules_.size());
  for (const auto& [pattern, rule] : rules_) rules.push_back(rule);
  return rules;
}

}  // namespace holler::engine
