#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/sqlite/format.h"
#include "broker/store/sqlite/history/history_tables.h"
#include "broker/store/sqlite/row_checksums.h"

namespace holler::test {

// The history's tables on their own, so that a test can set their limits and look inside.
struct HistoryRig {
  static constexpr core::Duration kGrace{0};

  explicit HistoryRig(sqlite::HistoryLimits chosen = {}) : limits(chosen) {
    sqlite::define_row_checksum(database);
    sqlite::migrate(database, 0, sqlite::format_steps());
    reopen();
  }

  void reopen() { tables.emplace(database, quarantine, sizes, limits); }
  void commit() { database.commit(); }
  void rollback() {
    database.rollback();
    tables->reload();
  }
  std::int64_t rows(const std::string& table) {
    return database.ask("SELECT count(*) FROM " + table);
  }

  // Dropped messages count too, unless they share a row with one that is kept.
  std::int64_t stored_messages() {
    return database.ask(
        "SELECT total(iif(ordinal > dropped, min(length(starts) / 2 + 1, ordinal - dropped), "
        "length(starts) / 2 + 1)) FROM history h LEFT JOIN history_topics t ON t.id = h.topic");
  }

  sqlite::HistoryLimits limits;
  std::vector<std::string> warnings;
  sqlite::Database database{":memory:"};
  sqlite::Quarantine quarantine{database,
                                [this](std::string_view text) { warnings.emplace_back(text); }};
  sqlite::NamespaceSizes sizes;
  std::optional<sqlite::HistoryTables> tables;
};

}  // namespace holler::test
