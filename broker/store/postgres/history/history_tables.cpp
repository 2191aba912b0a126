#include "broker/store/postgres/history/history_tables.h"

#include "broker/store/postgres/batching.h"
#include "broker/store/postgres/history/history_replay.h"

namespace holler::postgres {

void HistoryTables::keep(const store::KeepRule& rule, core::Time now) {
  context_.change_catalog();
  trimmer_.apply_current_rules(rule.namespace_id, rule.pattern, now);
  const Result old = connection_.query(
      "SELECT count, age FROM history_rules WHERE namespace = $1 AND pattern = $2",
      rule.namespace_id, rule.pattern);
  const auto span = [](core::Duration age) {
    return age == core::Duration(0) ? core::Duration::max() : age;
  };
  connection_.send(
      "INSERT INTO history_rules VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (namespace, pattern) DO UPDATE SET count = $2, age = $3",
      rule.pattern, rule.count, rule.age, rule.namespace_id);
  if (old.size() == 0) {
    rules_changed(/*narrows=*/false);
    return;
  }
  const auto old_count = static_cast<std::uint64_t>(old.number(0, 0));
  rules_changed(rule.count < old_count || span(rule.age) < span(old.duration(0, 1)));
}

void HistoryTables::forget(std::string_view pattern, core::Time /*now*/,
                           store::NamespaceId namespace_id) {
  context_.change_catalog();
  connection_.send("DELETE FROM history_rules WHERE namespace = $1 AND pattern = $2", namespace_id,
                   pattern);
  rules_changed(/*narrows=*/true);
}

void HistoryTables::rules_changed(bool narrows) {
  connection_.send("UPDATE history_state SET rules_version = rules_version + 1");
  if (narrows) connection_.send("UPDATE history_state SET sweep_namespace = 0, sweep = ''");
}

std::uint64_t HistoryTables::newest() {
  return static_cast<std::uint64_t>(connection_.query("SELECT newest FROM history_state").number());
}

std::unique_ptr<store::HistoryReader> HistoryTables::read(std::string_view pattern,
                                                          std::uint64_t after, std::uint64_t last,
                                                          core::Time now,
                                                          store::NamespaceId namespace_id) {
  auto replay = std::make_unique<HistoryReplay>(connection_, log_, namespace_id, pattern,
                                                as_bigint(after), as_bigint(last), now);
  if (!replay->open()) return nullptr;
  return replay;
}

}  // namespace holler::postgres
