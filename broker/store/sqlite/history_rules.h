#pragma once

#include <cstdint>
#include <list>
#include <string_view>
#include <vector>

#include "broker/store/history_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/history_patterns.h"

namespace holler::sqlite {

// The KEEP rules. A change may concern a million topics, so it touches none: changes are numbered,
// and a rule that has ended is remembered until every topic has been trimmed as it was then.
class HistoryRules {
 public:
  struct Change {
    std::int64_t number = 0;
    core::Time time{};
  };

  struct Rule {
    std::int64_t count = 0;
    core::Duration age{0};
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
  void forget(std::string_view pattern, core::Time now);

  // Those that have ended included. Valid until the next call.
  const std::vector<const Rule*>& matching(std::string_view topic) { return index_.match(topic); }

  std::int64_t last_change() const { return last_change_; }
  // The last change that every topic is known to reflect.
  std::int64_t swept() const { return swept_; }
  void set_swept(std::int64_t change);

 private:
  struct Listed {
    Listed(PatternIndex<const Rule>& index, std::string_view pattern, const Rule& settings)
        : rule(settings), entry(index, pattern, rule) {}

    store::KeepRule described() const {
      return {entry.pattern(), static_cast<std::uint64_t>(rule.count), rule.age};
    }

    Rule rule;
    PatternIndex<const Rule>::Entry entry;
  };

  Listed* find(std::string_view pattern);
  Change record_change(core::Time now);
  void end(Rule& rule, Change change);

  Database& database_;
  PatternIndex<const Rule> index_;
  std::list<Listed> rules_;
  std::int64_t last_change_ = 0;
  std::int64_t swept_ = 0;

  Statement select_{database_,
                    "SELECT pattern, count, age, began, began_at, ended, ended_at "
                    "FROM history_rules ORDER BY began"};
  Statement insert_{database_,
                    "INSERT INTO history_rules (pattern, count, age, began, began_at, ended, "
                    "ended_at, checksum) VALUES (?1, ?2, ?3, ?4, ?5, 0, 0, "
                    "holler_checksum(?1, ?2, ?3, ?4, ?5, 0, 0))"};
  Statement end_{database_,
                 "UPDATE history_rules SET ended = ?1, ended_at = ?2, checksum = "
                 "holler_checksum(pattern, count, age, began, began_at, ?1, ?2) WHERE began = ?3"};
  Statement delete_ended_{database_, "DELETE FROM history_rules WHERE ended BETWEEN 1 AND ?"};
  Statement save_state_{database_, "UPDATE history_state SET last_change = ?, swept = ?"};
};

}  // namespace holler::sqlite
