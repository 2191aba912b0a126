#include "broker/store/sqlite/format.h"

#include <sqlite3.h>

#include <memory>
#include <utility>

#include "broker/store/sqlite/row_checksums.h"

namespace holler::sqlite {
namespace {

constexpr std::int64_t kApplicationId = 0x486f6c72;  // "Holr"
constexpr std::int64_t kBackupId = 0x486f6c62;       // "Holb"
constexpr std::size_t kLastByteOfId = 71;            // In SQLite's header.
constexpr int kInstructionsPerReport = 100'000;

void mark_as_store(Database& database) {
  database.execute("PRAGMA application_id = " + std::to_string(kApplicationId));
}

void read_first_rows(Database& database) {
  Statement probes(database,
                   R"(SELECT printf('SELECT 1 FROM "%w" LIMIT 1', name) FROM sqlite_schema )"
                   "WHERE type = 'table'");
  for (Rows rows = probes.query(); rows.next();) database.ask(std::string(rows.bytes(0)));
}

}  // namespace

void set_layout(Database& database) {
  database.execute("PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL");
}

std::size_t check_format(Database& database, std::size_t newest) {
  const std::int64_t application = database.ask("PRAGMA application_id");
  const std::int64_t format = database.ask("PRAGMA user_version");
  const bool empty = database.ask("SELECT count(*) FROM sqlite_schema") == 0;
  if (application == 0 && format == 0 && empty) return 0;
  if (application != kApplicationId && application != kBackupId) {
    database.refuse("was not made by Holler");
  }
  if (std::cmp_greater(format, newest)) {
    database.refuse("has format " + std::to_string(format) +
                    " and needs a newer Holler; this one reads up to format " +
                    std::to_string(newest));
  }
  if (format <= 0 || empty) database.fail(SQLITE_CORRUPT);
  read_first_rows(database);
  check_rows(database, static_cast<std::size_t>(format));
  return static_cast<std::size_t>(format);
}

void migrate(Database& database, std::size_t from, std::span<const FormatStep> steps,
             const std::function<void(std::size_t)>& on_progress) {
  std::size_t format = from;
  std::function<void()> report = [&] {
    if (on_progress) on_progress(format + 1);
  };
  const auto call = [](void* function) {
    (*static_cast<std::function<void()>*>(function))();
    return 0;
  };
  sqlite3_progress_handler(database.handle(), kInstructionsPerReport, call, &report);
  const std::unique_ptr<sqlite3, void (*)(sqlite3*)> stop_reports(
      database.handle(),
      [](sqlite3* handle) { sqlite3_progress_handler(handle, 0, nullptr, nullptr); });

  for (const FormatStep& step : steps.subspan(from)) {
    database.begin();
    database.execute(step.sql);
    if (step.convert) step.convert(database);
    if (format == 0) mark_as_store(database);
    database.execute("PRAGMA user_version = " + std::to_string(++format));
    database.commit();
  }
}

std::optional<Stamp> read_stamp(Database& database) {
  if (database.ask("PRAGMA user_version") < 2) return std::nullopt;
  Statement select(database, "SELECT stamp FROM last_commit");
  Rows rows = select.query();
  return Stamp::decode(rows.next() ? rows.bytes(0) : "");
}

void set_in_use(Database& database, bool in_use) {
  Statement(database, "UPDATE in_use SET value = ?").run(in_use);
}

bool is_in_use(Database& database) {
  return database.ask("PRAGMA user_version") >= 2 && database.ask("SELECT value FROM in_use") != 0;
}

void mark_as_backup(std::string& start) {
  static_assert(kBackupId >> 8 == kApplicationId >> 8);
  start.at(kLastByteOfId) = static_cast<char>(kBackupId & 0xff);
}

bool is_backup(Database& database) { return database.ask("PRAGMA application_id") == kBackupId; }

bool adopt_backup(Database& database) {
  if (!is_backup(database)) return false;
  database.begin();
  mark_as_store(database);
  return true;
}

}  // namespace holler::sqlite
