#include "broker/store/sqlite/open.h"

#include <sqlite3.h>

#include <chrono>
#include <fstream>
#include <utility>

#include "broker/core/text.h"
#include "broker/store/sqlite/backup.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/directory.h"
#include "broker/store/sqlite/export.h"
#include "broker/store/sqlite/format.h"
#include "broker/store/sqlite/history_tables.h"
#include "broker/store/sqlite/job_tables.h"
#include "broker/store/sqlite/quarantine.h"
#include "broker/store/sqlite/space.h"

namespace holler::sqlite {
namespace {

namespace fs = std::filesystem;
using queue::StoreError;

// These take effect only while the file is empty, and before it has a log.
constexpr const char* kLayout = "PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL";
// Debian's SQLite overwrites what is deleted, which would double the cost of finishing a job.
constexpr const char* kSettings = "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY";
constexpr const char* kDiskSettings =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_mode = WAL; "
    "PRAGMA cache_size = -16384";

// No store gives out a seq a microsecond for long, so none has reached this one. It stays under
// 2^53, where JavaScript's integers end, until the year 2255.
Seq seq_by_the_clock() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

class SqliteStore final : public queue::Store {
 public:
  // `directory` is null for a store in memory.
  SqliteStore(std::unique_ptr<Directory> directory, Database database, Space::Limits limits,
              std::function<void(std::string_view)> warn)
      : directory_(std::move(directory)),
        database_(std::move(database)),
        quarantine_(database_, std::move(warn)),
        space_(database_, std::move(limits)) {
    if (adopt_backup(database_)) history_.skip_to(seq_by_the_clock());
    jobs_.end_holds();
    jobs_.load();
    commit();  // Or a rollback would bring the holds back.
  }
  SqliteStore(const SqliteStore&) = delete;
  SqliteStore& operator=(const SqliteStore&) = delete;
  ~SqliteStore() override {
    try {
      database_.rollback();
      space_.retire_log();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The log stays as it is, and the next start reads it.
    }
  }

  queue::JobStore& jobs() override { return jobs_; }
  queue::HistoryStore& history() override { return history_; }

  bool commit() override {
    jobs_.before_commit();
    const bool changed = database_.in_transaction();
    if (changed) space_.before_commit();
    database_.commit();
    if (changed) not_undone([this] { space_.start_afresh(); });
    return changed;
  }

  void rollback() override {
    not_undone([this] {
      database_.rollback();
      space_.checkpoint();
      history_.reload();
      jobs_.load();
    });
  }

  bool has_room(std::size_t bytes) override { return space_.has_room(bytes); }

  bool tidy(queue::Time now) override {
    const bool more_jobs = jobs_.tidy(now);
    const bool more_history = history_.tidy(now);
    const bool more_space = space_.tidy();
    return more_jobs || more_history || more_space;
  }

  std::unique_ptr<queue::Backup> start_backup() override {
    if (!directory_) return back_up_memory(database_);
    return back_up_file(database_, space_, directory_->path());
  }

  std::uint64_t damaged_count() override { return quarantine_.count(); }
  Database& database() { return database_; }

 private:
  // For work whose failure a rollback would not mend.
  static void not_undone(const std::function<void()>& work) {
    try {
      work();
    } catch (const StoreError& error) {
      throw StoreError(StoreError::Kind::kUnknown, error.what());
    }
  }

  std::unique_ptr<Directory> directory_;
  Database database_;
  Quarantine quarantine_;
  Space space_;
  JobTables jobs_{database_, quarantine_};
  HistoryTables history_{database_, quarantine_};
};

bool has_bytes(const fs::path& file) {
  std::error_code error;
  return fs::file_size(file, error) > 0 && !error;
}

// That of a store that was closed starts with zeros.
bool has_commits(const fs::path& log) { return std::ifstream(log, std::ios::binary).get() > 0; }

void keep_log_at_close(Database& database, bool keep) {
  database.check(sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                                   static_cast<int>(keep), nullptr));
}

Database open_file(const fs::path& file, const Options& options) {
  const fs::path log = file.string() + "-wal";
  const bool has_log = has_bytes(log);
  // SQLite would delete the log, and start an empty store.
  if (!has_bytes(file) && has_commits(log)) {
    throw StoreError(StoreError::Kind::kUndone, "the store " + core::quote(file.string()) +
                                                    " is damaged: only its log is left");
  }
  Database database(file.string(), options.vfs);
  // Closing would copy the log into a store that has been refused.
  keep_log_at_close(database, has_log);
  if (sqlite3_db_readonly(database.handle(), "main") != 0) database.fail(SQLITE_READONLY);
  // It keeps other programs out, and needs no shared memory.
  database.execute("PRAGMA locking_mode = EXCLUSIVE");

  std::vector<std::string> steps = format_steps();
  steps.insert(steps.end(), options.later_formats.begin(), options.later_formats.end());
  const std::size_t format = check_format(database, steps.size());
  keep_log_at_close(database, true);

  if (format == 0) database.execute(kLayout);
  database.execute(kSettings);
  database.execute(kDiskSettings);
  migrate(database, format, steps);
  return database;
}

std::unique_ptr<SqliteStore> open_directory(const Options& options) {
  auto directory = std::make_unique<Directory>(options.directory);
  Database database = open_file(directory->path() / kStoreFile, options);
  Space::Limits limits{options.max_disk, directory->disk_size(), options.free_space};
  if (!limits.free_space) limits.free_space = [&disk = *directory] { return disk.free_space(); };
  return std::make_unique<SqliteStore>(std::move(directory), std::move(database), std::move(limits),
                                       options.warn);
}

}  // namespace

std::unique_ptr<queue::Store> open_on_disk(const Options& options) {
  return open_directory(options);
}

void export_from_disk(const Options& options, queue::Time now, queue::StoreSink& sink) {
  std::error_code unreachable;
  if (fs::status(options.directory / kStoreFile, unreachable).type() == fs::file_type::not_found) {
    throw StoreError(StoreError::Kind::kUndone, "there is no store in " +
                                                    core::quote(options.directory.string()) +
                                                    "; --data names its directory");
  }
  const auto store = open_directory(options);
  export_tables(*store, store->database(), now, sink);
}

std::unique_ptr<queue::Store> open_in_memory(std::size_t max_bytes) {
  Database database(":memory:");
  database.execute(kLayout);
  database.execute(kSettings);
  migrate(database, 0, format_steps());
  return std::make_unique<SqliteStore>(nullptr, std::move(database),
                                       Space::Limits{.most = max_bytes}, nullptr);
}

}  // namespace holler::sqlite
