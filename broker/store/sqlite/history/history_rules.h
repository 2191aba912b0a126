#pragma once

#include <cstdint>
#include <list>
#include <string_view>
#include <vector>

#include "broker/store/history_store.h"
#include "broker/store/pattern_index.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/row_checksums.h"

namespace holler::sqlite {

// The KEEP rules, in their table and in memory. A change may concern a million topics, so it
// touches none. Changes are numbered instead, and a rule that has ended is remembered until it has
// been applied to every topic.
class HistoryRules {
 public:
  struct Change {
    std::int64_t number = 0;
    core::Time time{};
  };

  struct Rule {
    std::int64_t count = 0;
    core::Duration age{0};
    store::NamespaceId namespace_id = store::kDefaultNamespace;
    Change began;
    Change ended;  // Its number is 0 while the rule is in force.

    bool in_force_before(std::int64_t change) const {
      return began.number < change && (ended.number == 0 || ended.number >= change);
    }
  };

  explicit HistoryRules(Database& database) : database_(database) { reload(); }
  void reload();

  std::vector<store::KeepRule> in_force() const;
  void keep(const store::KeepRule& rule, core::Time now);
  void forget(store::NamespaceId namespace_id, std::string_view pattern, core::Time now);

  // Those that have ended included. Valid until the next call.
  const std::vector<const Rule*>& matching(store::NamespaceId namespace_id,
                                           std::string_view topic) {
    return index_.match(namespace_id, topic);
  }

  std::int64_t last_change() const { return last_change_; }
  // The last change that every topic is known to reflect.
  std::int64_t swept() const { return swept_; }
  void set_swept(std::int64_t change);

 private:
  struct IndexedRule {
    IndexedRule(store::PatternIndex<const Rule>& index, std::string_view pattern,
                const Rule& settings)
        : rule(settings), entry(index, rule.namespace_id, pattern, rule) {}

    store::KeepRule described() const {
      return {entry.pattern(), static_cast<std::uint64_t>(rule.count), rule.age, rule.namespace_id};
    }

    Rule rule;
    store::PatternIndex<const Rule>::Entry entry;
  };

  IndexedRule* find(store::NamespaceId namespace_id, std::string_view pattern);
  Change record_change(core::Time now);
  void end(Rule& rule, Change change);

  Database& database_;
  store::PatternIndex<const Rule> index_;
  std::list<IndexedRule> rules_;
  std::int64_t last_change_ = 0;
  std::int64_t swept_ = 0;

  Statement select_{database_,
                    "SELECT pattern, count, age, began, began_at, ended, ended_at, namespace "
                    "FROM history_rules ORDER BY began"};
  Statement insert_{database_,
                    "INSERT INTO history_rules (pattern, count, age, began, began_at, ended, "
                    "ended_at, namespace) VALUES (?, ?, ?, ?, ?, 0, 0, ?)"};
  Statement end_{database_, "UPDATE history_rules SET ended = ?, ended_at = ? WHERE began = ?"};
  Statement set_checksum_{database_, set_checksum_sql("history_rules", "began = ?")};
  Statement delete_ended_{database_, "DELETE FROM history_rules WHERE ended BETWEEN 1 AND ?"};
  Statement save_state_{database_, "UPDATE history_state SET last_change = ?, swept = ?"};
};

}  // namespace holler::sqlite
