#pragma once

#include <string_view>

#include "broker/store/history_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/history_pace.h"
#include "broker/store/sqlite/history_trimmer.h"
#include "broker/store/sqlite/quarantine.h"

namespace holler::sqlite {

// History in SQLite. Each call writes what it changes, so there is nothing to do before a commit.
class HistoryTables final : public store::HistoryStore {
 public:
  static constexpr std::string_view kSchema = R"(
CREATE TABLE history (
  seq INTEGER PRIMARY KEY, topic INTEGER NOT NULL, ordinal INTEGER NOT NULL,
  time INTEGER NOT NULL, record BLOB NOT NULL);
CREATE INDEX history_by_topic ON history (topic, ordinal);
CREATE TABLE history_topics (
  id INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE,
  added INTEGER NOT NULL, dropped INTEGER NOT NULL, freed INTEGER NOT NULL,
  last_seq INTEGER NOT NULL, dropped_seq INTEGER NOT NULL, dropped_at INTEGER NOT NULL,
  change INTEGER NOT NULL, due INTEGER);
CREATE INDEX history_topics_due ON history_topics (due) WHERE due IS NOT NULL;
CREATE INDEX history_topics_emptied ON history_topics (last_seq) WHERE dropped = added;
CREATE TABLE history_erased (bucket INTEGER PRIMARY KEY, last_seq INTEGER NOT NULL);
CREATE TABLE history_rules (
  began INTEGER PRIMARY KEY, began_at INTEGER NOT NULL,
  ended INTEGER NOT NULL, ended_at INTEGER NOT NULL,
  pattern BLOB NOT NULL, count INTEGER NOT NULL, age INTEGER NOT NULL);
CREATE TABLE history_skips (landed INTEGER PRIMARY KEY, left_at INTEGER NOT NULL);
CREATE TABLE history_state (
  newest INTEGER NOT NULL, last_change INTEGER NOT NULL, swept INTEGER NOT NULL);
INSERT INTO history_state VALUES (0, 0, 0);
)";
  static constexpr std::string_view kFormatTwo = R"(
ALTER TABLE history_skips ADD COLUMN has_lost INTEGER NOT NULL DEFAULT 1;
CREATE INDEX history_losses ON history_skips (landed) WHERE has_lost;
)";

  // The tables must exist.
  HistoryTables(Database& database, Quarantine& quarantine, HistoryPace pace = {})
      : pace_(pace), rules_(database), topics_(database), log_(database, quarantine) {}

  // To be called after the database has been rolled back.
  void reload();
  // For a store that may be an older copy of one that has given out any seq below `seq`.
  // `has_lost` says that it is known to be, so that every reader that crosses the jump gets a gap.
  void skip_to(Seq seq, bool has_lost) { log_.skip_to(seq, has_lost); }
  // Returns whether there is more to do.
  bool tidy(core::Time now) { return trimmer_.tidy(now, pace_.cleaning); }

  std::vector<store::KeepRule> rules() override { return rules_.in_force(); }
  void keep(const store::KeepRule& rule, core::Time now) override { rules_.keep(rule, now); }
  void forget(std::string_view pattern, core::Time now) override { rules_.forget(pattern, now); }

  void append(std::span<const core::OwnedMessage* const> messages, core::Time now) override;
  std::uint64_t newest() override { return static_cast<std::uint64_t>(log_.newest()); }

  std::unique_ptr<store::HistoryReader> read_after(std::string_view pattern, std::uint64_t seq,
                                                   core::Time now) override;
  std::unique_ptr<store::HistoryReader> read_last(std::string_view pattern, std::uint64_t count,
                                                  core::Time now) override;

 private:
  std::unique_ptr<store::HistoryReader> read(std::string_view pattern, std::uint64_t after,
                                             std::uint64_t last, core::Time now);

  HistoryPace pace_;
  HistoryRules rules_;
  HistoryTopics topics_;
  HistoryLog log_;
  HistoryTrimmer trimmer_{rules_, topics_, log_};
};

}  // namespace holler::sqlite
