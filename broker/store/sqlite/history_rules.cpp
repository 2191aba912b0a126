#include "broker/store/sqlite/history_rules.h"

namespace holler::sqlite {

void HistoryRules::reload() {
  last_change_ = database_.ask("SELECT last_change FROM history_state");
  swept_ = database_.ask("SELECT swept FROM history_state");
  rules_.clear();
  for (Rows rows = select_.query(); rows.next();) {
    const Rule rule{rows.number(1),
                    rows.duration(2),
                    {rows.number(3), rows.time(4)},
                    {rows.number(5), rows.time(6)}};
    rules_.emplace_back(index_, rows.bytes(0), rule);
  }
}

std::vector<store::KeepRule> HistoryRules::in_force() const {
  std::vector<store::KeepRule> rules;
  for (const Listed& listed : rules_) {
    if (listed.rule.ended.number == 0) rules.push_back(listed.described());
  }
  return rules;
}

void HistoryRules::keep(const store::KeepRule& rule, core::Time now) {
  Listed* old = find(rule.pattern);
  if (old != nullptr && old->described() == rule) return;
  const Change change = record_change(now);
  if (old != nullptr) end(old->rule, change);
  insert_.run(rule.pattern, rule.count, rule.age, change.number, now);
  rules_.emplace_back(index_, rule.pattern,
                      Rule{static_cast<std::int64_t>(rule.count), rule.age, change, {}});
}

void HistoryRules::forget(std::string_view pattern, core::Time now) {
  if (Listed* old = find(pattern)) end(old->rule, record_change(now));
}

void HistoryRules::set_swept(std::int64_t change) {
  swept_ = change;
  save_state_.run(last_change_, swept_);
  delete_ended_.run(change);
  rules_.remove_if([change](const Listed& listed) {
    return listed.rule.ended.number != 0 && listed.rule.ended.number <= change;
  });
}

HistoryRules::Listed* HistoryRules::find(std::string_view pattern) {
  for (Listed& listed : rules_) {
    if (listed.rule.ended.number == 0 && listed.entry.pattern() == pattern) return &listed;
  }
  return nullptr;
}

HistoryRules::Change HistoryRules::record_change(core::Time now) {
  save_state_.run(++last_change_, swept_);
  return {last_change_, now};
}

void HistoryRules::end(Rule& rule, Change change) {
  end_.run(change.number, change.time, rule.began.number);
  rule.ended = change;
}

}  // namespace holler::sqlite
