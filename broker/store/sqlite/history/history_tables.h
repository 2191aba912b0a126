#pragma once

#include <string_view>

#include "broker/store/export_target.h"
#include "broker/store/history_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/history/history_limits.h"
#include "broker/store/sqlite/history/history_trimmer.h"
#include "broker/store/sqlite/namespace_sizes.h"
#include "broker/store/sqlite/quarantine.h"

namespace holler::sqlite {

// The HistoryStore of SQLite. It owns the rules, topics, log and trimmer, which its readers borrow.
// Each call writes what it changes, so there is nothing to do before a commit.
class HistoryTables final : public store::HistoryStore {
 public:
  // The tables must exist.
  HistoryTables(Database& database, Quarantine& quarantine, NamespaceSizes& sizes,
                HistoryLimits limits = {})
      : database_(database),
        limits_(limits),
        rules_(database),
        topics_(database, sizes),
        log_(database, quarantine, sizes) {}

  // To be called after the database has been rolled back.
  void reload();
  // For a store that may be an older copy of one that has given out any seq below `seq`.
  // `has_lost` says that it is known to be, so that every reader that crosses the jump gets a gap.
  void skip_to(Seq seq, bool has_lost) { log_.skip_to(seq, has_lost); }
  // Returns whether there is more to do.
  bool tidy(core::Time now) { return trimmer_.tidy(now, limits_.rows_per_tidy); }
  // tidy() must have finished, or this would export messages that no rule wants.
  void export_to(store::ExportTarget& sink);
  // What the namespace's messages and topics take. It visits all of their rows.
  std::int64_t measure(store::NamespaceId namespace_id) {
    return log_.measure(namespace_id) + topics_.measure(namespace_id);
  }

  std::vector<store::KeepRule> rules() override { return rules_.in_force(); }
  void keep(const store::KeepRule& rule, core::Time now) override { rules_.keep(rule, now); }
  void forget(std::string_view pattern, core::Time now, store::NamespaceId namespace_id) override {
    rules_.forget(namespace_id, pattern, now);
  }

  void append(std::span<const core::OwnedMessage* const> messages, core::Time now,
              store::NamespaceId namespace_id) override;
  bool is_at_count(std::string_view topic, store::NamespaceId namespace_id) override;
  std::uint64_t newest() override { return static_cast<std::uint64_t>(log_.newest()); }

 private:
  std::unique_ptr<store::HistoryReader> read(std::string_view pattern, std::uint64_t after,
                                             std::uint64_t last, core::Time now,
                                             store::NamespaceId namespace_id) override;

  Database& database_;
  HistoryLimits limits_;
  HistoryRules rules_;
  HistoryTopics topics_;
  HistoryLog log_;
  HistoryTrimmer trimmer_{rules_, topics_, log_};
};

}  // namespace holler::sqlite
