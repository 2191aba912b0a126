#include "broker/store/sqlite/history/history_rules.h"

namespace holler::sqlite {

void HistoryRules::reload() {
  last_change_ = database_.ask("SELECT last_change FROM history_state");
  swept_ = database_.ask("SELECT swept FROM history_state");
  rules_.clear();
  for (Rows rows = select_.query(); rows.next();) {
    const Rule rule{rows.number(1),
                    rows.duration(2),
                    rows.number(7),
                    {rows.number(3), rows.time(4)},
                    {rows.number(5), rows.time(6)}};
    rules_.emplace_back(index_, rows.bytes(0), rule);
  }
}

std::vector<store::KeepRule> HistoryRules::in_force() const {
  std::vector<store::KeepRule> rules;
  for (const IndexedRule& indexed : rules_) {
    if (indexed.rule.ended.number == 0) rules.push_back(indexed.described());
  }
  return rules;
}

void HistoryRules::keep(const store::KeepRule& rule, core::Time now) {
  IndexedRule* old = find(rule.namespace_id, rule.pattern);
  if (old != nullptr && old->described() == rule) return;
  const Change change = record_change(now);
  if (old != nullptr) end(old->rule, change);
  insert_.run(rule.pattern, rule.count, rule.age, change.number, now, rule.namespace_id);
  set_checksum_.run(change.number);
  rules_.emplace_back(
      index_, rule.pattern,
      Rule{static_cast<std::int64_t>(rule.count), rule.age, rule.namespace_id, change, {}});
}

void HistoryRules::forget(store::NamespaceId namespace_id, std::string_view pattern,
                          core::Time now) {
  if (IndexedRule* old = find(namespace_id, pattern)) end(old->rule, record_change(now));
}

void HistoryRules::set_swept(std::int64_t change) {
  swept_ = change;
  save_state_.run(last_change_, swept_);
  delete_ended_.run(change);
  rules_.remove_if([change](const IndexedRule& indexed) {
    return indexed.rule.ended.number != 0 && indexed.rule.ended.number <= change;
  });
}

HistoryRules::IndexedRule* HistoryRules::find(store::NamespaceId namespace_id,
                                              std::string_view pattern) {
  for (IndexedRule& indexed : rules_) {
    if (indexed.rule.ended.number == 0 && indexed.rule.namespace_id == namespace_id &&
        indexed.entry.pattern() == pattern) {
      return &indexed;
    }
  }
  return nullptr;
}

HistoryRules::Change HistoryRules::record_change(core::Time now) {
  save_state_.run(++last_change_, swept_);
  return {last_change_, now};
}

void HistoryRules::end(Rule& rule, Change change) {
  end_.run(change.number, change.time, rule.began.number);
  set_checksum_.run(rule.began.number);
  rule.ended = change;
}

}  // namespace holler::sqlite
