#include "broker/store/sqlite/row_checksums.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "broker/store/sqlite/record.h"

namespace holler::sqlite {
namespace {

struct CheckedTable {
  std::string_view name;
  std::string_view columns;
};

constexpr auto kCheckedTables = std::to_array<CheckedTable>({
    {"queues", "name, attempts, backoff, deadline, max_jobs, ttl, dead_letters, weighed"},
    {"bindings", "queue, pattern"},
    {"history_rules", "pattern, count, age, began, began_at, ended, ended_at"},
});

// A number counts as its digits.
void sum_values(sqlite3_context* context, int count, sqlite3_value** values) {
  std::uint64_t sum = 0;
  for (sqlite3_value* value : std::span(values, static_cast<std::size_t>(count))) {
    sum += static_cast<std::uint64_t>(sqlite3_value_type(value));
    const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
    sum = checksum({bytes, static_cast<std::size_t>(sqlite3_value_bytes(value))}, sum);
  }
  sqlite3_result_int64(context, static_cast<sqlite3_int64>(sum));
}

}  // namespace

void define_row_checksum(Database& database) {
  database.check(sqlite3_create_function(database.handle(), "holler_checksum", -1,
                                         SQLITE_UTF8 | SQLITE_DETERMINISTIC, nullptr, sum_values,
                                         nullptr, nullptr));
}

void check_rows(Database& database) {
  for (const auto& [table, columns] : kCheckedTables) {
    Statement damaged(database, fmt::format("SELECT rowid FROM {} WHERE checksum <> "
                                            "holler_checksum({})",
                                            table, columns));
    if (const auto row = damaged.number()) {
      database.refuse(fmt::format(
          "is damaged in row {} of its table {}; restore a backup, or correct that row with "
          "sqlite3 and set its checksum to NULL",
          *row, table));
    }
    // An index has its own copy of names and patterns.
    if (!database.is_sound(table)) database.fail(SQLITE_CORRUPT);
  }
}

void add_missing_checksums(Database& database) {
  for (const auto& [table, columns] : kCheckedTables) {
    Statement(database, fmt::format("UPDATE {} SET checksum = holler_checksum({}) WHERE checksum "
                                    "IS NULL",
                                    table, columns))
        .run();
  }
}

}  // namespace holler::sqlite
