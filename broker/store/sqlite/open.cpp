#include "broker/store/sqlite/open.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <optional>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/directory.h"
#include "broker/store/sqlite/files/loss.h"
#include "broker/store/sqlite/files/raw_file.h"
#include "broker/store/sqlite/row_checksums.h"
#include "broker/store/sqlite/sqlite_store.h"

namespace holler::sqlite {
namespace {

namespace fs = std::filesystem;
using store::StoreError;

// Debian's SQLite overwrites what is deleted, which would double the cost of finishing a job.
constexpr const char* kSettings = "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY";
// Space makes the checkpoints, once the files have been checked.
constexpr const char* kDiskSettings =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_mode = WAL; "
    "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 0";

// While this lives, SQLite sorts in nameless files in `directory`, so that building an index of
// millions of jobs takes bounded memory. /tmp may be read-only, or be memory itself. The directory
// is a setting of the whole process, but other connections keep temporary data in memory.
class SortingOnDisk {
 public:
  SortingOnDisk(Database& database, const fs::path& directory) : database_(database) {
    database.execute("PRAGMA temp_store = FILE");
    const std::unique_ptr<char, void (*)(void*)> sql(
        sqlite3_mprintf("PRAGMA temp_store_directory = %Q", directory.c_str()), sqlite3_free);
    // If that is refused, SQLite uses its usual directories.
    sqlite3_exec(database.handle(), sql.get(), nullptr, nullptr, nullptr);
  }
  SortingOnDisk(const SortingOnDisk&) = delete;
  SortingOnDisk& operator=(const SortingOnDisk&) = delete;
  ~SortingOnDisk() {
    sqlite3_exec(database_.handle(), "PRAGMA temp_store_directory = ''", nullptr, nullptr, nullptr);
  }

 private:
  Database& database_;
};

Database make_memory_database() {
  Database database(":memory:");
  set_layout(database);
  database.execute(kSettings);
  define_row_checksum(database);
  migrate(database, 0, format_steps());
  return database;
}

// Checks a store on disk, upgrades it and starts it. A store that it refuses is left as it was.
class StoreOpener {
 public:
  explicit StoreOpener(const Options& options) : options_(options) {}

  std::unique_ptr<SqliteStore> open() { return start(check()); }

  // Returns what was wrong, if anything.
  std::string accept_loss() {
    accepts_loss_ = true;
    try {
      Database database = check();
      // A backup needs no accepting: the broker starts on it, and logs that it was restored.
      if (fault_.empty() && is_backup(database)) return "was restored from a backup";
      start(std::move(database));
    } catch (const std::exception&) {
      if (!unused_log_.empty()) fs::rename(unused_log_, log_of(file_));
      throw;
    }
    if (!unused_log_.empty() && options_.warn) {
      options_.warn("the log was not used, and is kept as " + core::quote(unused_log_.string()));
    }
    return fault_;
  }

 private:
  Database check() {
    handle_loss(find_loss_in_files(file_, options_.vfs, state_));
    if (!RawFile::has_bytes(file_, options_.vfs)) {
      // Without this, after a crash the new file would look like a store that has been emptied.
      state_.save(StateFile::kBeingCreated);
      make_private_file(file_);
    }
    return open_file();
  }

  std::unique_ptr<SqliteStore> start(Database database) {
    database.keep_log_at_close(true);
    if (format_ == 0) set_layout(database);
    database.execute(kSettings);
    database.execute(kDiskSettings);
    if (format_ == 0) {
      migrate(database, 0, steps_);
    } else if (format_ < steps_.size()) {
      upgrade(database);
      database.execute(kSettings);
    }

    for (const fs::path& each : {file_, log_of(file_)}) restrict_to_owner(each);
    if (state_.is_damaged() && options_.warn) {
      options_.warn(core::quote(state_.path().string()) + " is damaged, and is written anew");
    }
    Space::Limits limits{options_.max_disk, directory_->disk_size(), options_.free_space};
    if (!limits.free_space) limits.free_space = [&disk = *directory_] { return disk.free_space(); };
    return std::make_unique<SqliteStore>(
        std::move(database),
        SqliteStore::Disk{std::move(directory_), std::move(state_), std::move(limits),
                          options_.jump_seq, !fault_.empty()},
        options_.warn);
  }

  void upgrade(Database& database) {
    using Clock = std::chrono::steady_clock;
    const SortingOnDisk sorting(database, directory_->path());
    const Clock::time_point started = Clock::now();
    Clock::time_point reported = started;
    migrate(database, format_, steps_, [&](std::size_t format) {
      if (!options_.warn || Clock::now() - reported < options_.progress_interval) return;
      reported = Clock::now();
      int pages = 0;
      int unused = 0;
      sqlite3_db_status(database.handle(), SQLITE_DBSTATUS_CACHE_MISS, &pages, &unused, 0);
      options_.warn(fmt::format(
          "the store is being upgraded to format {}: {} pages read in {} s", format, pages,
          std::chrono::duration_cast<std::chrono::seconds>(reported - started).count()));
    });
    if (options_.warn) {
      options_.warn("the store has been upgraded from format " + std::to_string(format_) +
                    ", so older versions of Holler cannot open it");
    }
  }

  void handle_loss(const std::optional<Loss>& loss) {
    if (!loss) return;
    if (!accepts_loss_) refuse_loss(file_, *loss);
    if (fault_.empty()) fault_ = loss->fault;
    const fs::path log = log_of(file_);
    if (!loss->is_log_foreign || !fs::exists(log)) return;
    fs::rename(log, log.string() + ".unused");
    unused_log_ = log.string() + ".unused";
  }

  Database open_file() {
    const bool has_log = RawFile::has_bytes(log_of(file_), options_.vfs);
    Database database(file_.string(), std::make_unique<CoalescingVfs>(options_.vfs));
    // Closing would copy the log into a store that has been refused.
    database.keep_log_at_close(has_log);
    if (sqlite3_db_readonly(database.handle(), "main") != 0) database.fail(SQLITE_READONLY);
    // It keeps other programs out, and needs no shared memory.
    database.execute("PRAGMA locking_mode = EXCLUSIVE");
    define_row_checksum(database);

    steps_.insert(steps_.end(), options_.later_formats.begin(), options_.later_formats.end());
    format_ = check_format(database, steps_.size());
    if (format_ == 0 && state_.stamp() != StateFile::kBeingCreated) {
      handle_loss(Loss{"has been emptied"});
    }
    handle_loss(find_lost_commits(database, file_, options_.vfs, state_));
    // A checkpoint that was cut short leaves pages that make sense only with the whole log.
    if (!fault_.empty() && !database.passes_integrity_check()) database.fail(SQLITE_CORRUPT);
    return database;
  }

  const Options& options_;
  bool accepts_loss_ = false;
  std::unique_ptr<Directory> directory_ = std::make_unique<Directory>(options_.directory);
  fs::path file_ = directory_->path() / kStoreFile;
  StateFile state_{*directory_, options_.vfs};
  std::vector<FormatStep> steps_ = format_steps();
  std::size_t format_ = 0;
  std::string fault_;  // The loss that was accepted.
  fs::path unused_log_;
};

[[noreturn]] void refuse_absent(const Options& options) {
  throw StoreError(StoreError::Kind::kUndone, "there is no store in " +
                                                  core::quote(options.directory.string()) +
                                                  "; --data names its directory");
}

bool is_absent(const fs::path& path) {
  std::error_code unreachable;
  return fs::status(path, unreachable).type() == fs::file_type::not_found;
}

}  // namespace

std::unique_ptr<store::Store> open_on_disk(const Options& options) {
  return StoreOpener(options).open();
}

std::string accept_loss(const Options& options) {
  const fs::path file = options.directory / kStoreFile;
  if (is_absent(file) && is_absent(log_of(file)) && is_absent(options.directory / kStateFile)) {
    refuse_absent(options);
  }
  return StoreOpener(options).accept_loss();
}

void export_from_disk(const Options& options, core::Time now, store::ExportTarget& sink) {
  if (is_absent(options.directory / kStoreFile)) refuse_absent(options);
  Options unchanged = options;
  unchanged.jump_seq = false;  // An export appends nothing.
  StoreOpener(unchanged).open()->export_to(sink, now);
}

std::unique_ptr<store::Store> open_in_memory(std::size_t max_bytes, std::size_t max_id_bytes) {
  return std::make_unique<SqliteStore>(
      make_memory_database(), max_bytes,
      std::make_unique<SqliteStore::IdDatabase>(make_memory_database(), max_id_bytes));
}

}  // namespace holler::sqlite
