#include "broker/store/sqlite/row_checksums.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "broker/store/record.h"

namespace holler::sqlite {
namespace {

struct CheckedTable {
  std::string_view name;
  std::string_view columns;
  std::string_view columns_in_format_two;  // Empty if that format lacks the table.
};

constexpr auto kCheckedTables = std::to_array<CheckedTable>({
    {"namespaces", "id, name", ""},
    {"queues", "namespace, name, settings, dead_letters, weighed",
     "name, attempts, backoff, deadline, max_jobs, ttl, dead_letters, weighed"},
    {"bindings", "queue, pattern", "queue, pattern"},
    {"history_rules", "namespace, pattern, count, age, began, began_at, ended, ended_at",
     "pattern, count, age, began, began_at, ended, ended_at"},
});

// A number counts as its digits.
void sum_values(sqlite3_context* context, int count, sqlite3_value** values) {
  std::uint64_t sum = 0;
  for (sqlite3_value* value : std::span(values, static_cast<std::size_t>(count))) {
    sum += static_cast<std::uint64_t>(sqlite3_value_type(value));
    const auto* bytes = static_cast<const char*>(sqlite3_value_blob(value));
    sum = store::checksum({bytes, static_cast<std::size_t>(sqlite3_value_bytes(value))}, sum);
  }
  sqlite3_result_int64(context, static_cast<sqlite3_int64>(sum));
}

}  // namespace

void define_row_checksum(Database& database) {
  database.check(sqlite3_create_function(database.handle(), "holler_checksum", -1,
                                         SQLITE_UTF8 | SQLITE_DETERMINISTIC, nullptr, sum_values,
                                         nullptr, nullptr));
}

std::string set_checksum_sql(std::string_view table, std::string_view condition) {
  const auto* checked = std::ranges::find(kCheckedTables, table, &CheckedTable::name);
  return fmt::format("UPDATE {} SET checksum = holler_checksum({}) WHERE {}", table,
                     checked->columns, condition);
}

void check_rows(Database& database, std::size_t format) {
  if (format < 2) return;
  for (const auto& [table, current_columns, old_columns] : kCheckedTables) {
    const std::string_view columns = format == 2 ? old_columns : current_columns;
    if (columns.empty()) continue;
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
    if (!database.passes_integrity_check(table)) database.fail(SQLITE_CORRUPT);
  }
}

void add_missing_checksums(Database& database) {
  for (const CheckedTable& table : kCheckedTables) {
    Statement(database, set_checksum_sql(table.name, "checksum IS NULL")).run();
  }
}

}  // namespace holler::sqlite
