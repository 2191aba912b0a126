#include "broker/store/sqlite/open.h"

#include <sqlite3.h>

#include <chrono>
#include <optional>
#include <random>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/store/sqlite/backup.h"
#include "broker/store/sqlite/commit_guard.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/directory.h"
#include "broker/store/sqlite/export.h"
#include "broker/store/sqlite/format.h"
#include "broker/store/sqlite/history_tables.h"
#include "broker/store/sqlite/job_tables.h"
#include "broker/store/sqlite/loss.h"
#include "broker/store/sqlite/quarantine.h"
#include "broker/store/sqlite/raw_file.h"
#include "broker/store/sqlite/row_checksums.h"
#include "broker/store/sqlite/space.h"

namespace holler::sqlite {
namespace {

namespace fs = std::filesystem;
using store::StoreError;

// These take effect only while the file is empty, and before it has a log.
constexpr const char* kLayout = "PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL";
// Debian's SQLite overwrites what is deleted, which would double the cost of finishing a job.
constexpr const char* kSettings = "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY";
// Space makes the checkpoints, once the files have been checked.
constexpr const char* kDiskSettings =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_mode = WAL; "
    "PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 0";

// Nothing can tell a store from an older copy of itself, so each start goes on from a seq that no
// copy has used. The clock's microseconds are one, as no store gives out a seq in each for long.
// They stay under 2^53, where JavaScript's integers end, until the year 2255.
Seq unused_seq(Seq newest) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const Seq clock = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  if (clock > newest) return clock;
  // The clock is behind, or once was ahead. Chance keeps two starts of the same copy apart.
  std::random_device source;
  return newest + std::uniform_int_distribution<Seq>(Seq{1} << 24, Seq{1} << 32)(source);
}

// What a store on disk has besides its database.
struct Disk {
  std::unique_ptr<Directory> directory;
  StateFile state;
  bool jump_seq = true;
  bool has_lost = false;  // The operator has accepted that.
};

class SqliteStore final : public store::Store {
 public:
  SqliteStore(std::optional<Disk> disk, Database database, Space::Limits limits,
              const std::function<void(std::string_view)>& warn)
      : directory_(disk ? std::move(disk->directory) : nullptr),
        database_(std::move(database)),
        guard_(disk ? std::make_unique<CommitGuard>(database_, directory_->path() / kStoreFile,
                                                    std::move(disk->state))
                    : nullptr),
        quarantine_(database_, warn),
        space_(database_, std::move(limits), guard_ ? &guard_->files() : nullptr) {
    if (disk) begin_start(*disk, warn);
    jobs_.end_holds();
    jobs_.load();
    commit();  // Or a rollback would bring the holds back.
    if (!guard_) return;
    guard_->save_state();
    space_.checkpoint();  // So that the main file alone says that it is in use.
  }
  SqliteStore(const SqliteStore&) = delete;
  SqliteStore& operator=(const SqliteStore&) = delete;
  ~SqliteStore() override {
    if (!guard_) return;
    try {
      database_.rollback();
      guard_->files().check_contents();
      space_.checkpoint();  // If the log has been deleted, the commit will fail.
      set_in_use(database_, false);
      commit_transaction();
      space_.retire_log();
      guard_->save_state();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The log stays as it is, and the next start reads it.
    }
  }

  store::JobStore& jobs() override { return jobs_; }
  store::HistoryStore& history() override { return history_; }

  bool commit() override {
    jobs_.before_commit();
    if (!database_.in_transaction()) {
      database_.commit();  // It throws if the disk has failed.
      if (guard_) guard_->check_without_commit();
      return false;
    }
    commit_transaction();
    return true;
  }

  void rollback() override {
    not_undone([this] {
      database_.rollback();
      if (guard_) guard_->files().check_contents();
      // If the log has been deleted, this saves what it holds before the store is given up.
      space_.checkpoint();
      if (guard_) guard_->files().check();
      history_.reload();
      jobs_.load();
    });
  }

  bool has_room(std::size_t bytes) override { return space_.has_room(bytes); }

  bool tidy(core::Time now) override {
    if (guard_) guard_->files().check();
    if (guard_ && !guard_->has_state()) guard_->save_state();
    const bool more_jobs = jobs_.tidy(now);
    const bool more_history = history_.tidy(now);
    const bool more_space = space_.tidy();
    return more_jobs || more_history || more_space;
  }

  std::unique_ptr<store::Backup> start_backup() override {
    if (!directory_) return back_up_memory(database_);
    return back_up_file(database_, space_, directory_->path());
  }

  std::uint64_t damaged_count() override { return quarantine_.count(); }
  Database& database() { return database_; }

 private:
  // Begins the first transaction, which says that the store has been started.
  void begin_start(const Disk& disk, const std::function<void(std::string_view)>& warn) {
    // So that the state is at most one start behind. An accepted loss stays on record until the
    // gap for readers is committed.
    if (!disk.has_lost) guard_->save_state();
    const bool is_restored = adopt_backup(database_);
    if (is_restored && warn) {
      warn("the store was restored from a backup; what was stored after that is lost");
    }
    const bool has_lost = is_restored || disk.has_lost;
    if (has_lost || disk.jump_seq) {
      history_.skip_to(unused_seq(static_cast<Seq>(history_.newest())), has_lost);
    }
    add_missing_checksums(database_);
    set_in_use(database_, true);
  }

  void commit_transaction() {
    if (guard_) guard_->before_commit();
    space_.before_commit();
    database_.commit();
    not_undone([this] {
      if (guard_) guard_->after_commit(space_.frames_in_log());
      space_.after_commit();
    });
  }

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
  std::unique_ptr<CommitGuard> guard_;  // Null in memory, as is the directory.
  Quarantine quarantine_;
  Space space_;
  JobTables jobs_{database_, quarantine_};
  HistoryTables history_{database_, quarantine_};
};

// Opens a store on disk, step by step. One that it refuses is left as it was.
class Opening {
 public:
  explicit Opening(const Options& options) : options_(options) {}

  std::unique_ptr<SqliteStore> open() { return start(check()); }

  // Returns what was wrong, if anything.
  std::string accept_loss() {
    accepts_loss_ = true;
    try {
      Database database = check();
      // The broker takes that as it is, and says so in its log.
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
    meet(find_loss_in_files(file_, options_.vfs, state_));
    if (!RawFile::has_bytes(file_, options_.vfs)) {
      // Or after a crash, the file would pass for one that has been emptied.
      state_.save(StateFile::kMaking);
      make_private_file(file_);
    }
    return open_file();
  }

  std::unique_ptr<SqliteStore> start(Database database) {
    database.keep_log_at_close(true);
    if (format_ == 0) database.execute(kLayout);
    database.execute(kSettings);
    database.execute(kDiskSettings);
    migrate(database, format_, steps_);
    if (format_ > 0 && format_ < steps_.size() && options_.warn) {
      options_.warn("the store has been upgraded from format " + std::to_string(format_) +
                    ", so older versions of Holler cannot open it");
    }

    for (const fs::path& each : {file_, log_of(file_)}) hide_from_others(each);
    if (state_.is_damaged() && options_.warn) {
      options_.warn(core::quote(state_.path().string()) + " is damaged, and is written anew");
    }
    Space::Limits limits{options_.max_disk, directory_->disk_size(), options_.free_space};
    if (!limits.free_space) limits.free_space = [&disk = *directory_] { return disk.free_space(); };
    return std::make_unique<SqliteStore>(
        Disk{std::move(directory_), std::move(state_), options_.jump_seq, !fault_.empty()},
        std::move(database), std::move(limits), options_.warn);
  }

  void meet(const std::optional<Loss>& loss) {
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
    Database database(file_.string(), options_.vfs);
    // Closing would copy the log into a store that has been refused.
    database.keep_log_at_close(has_log);
    if (sqlite3_db_readonly(database.handle(), "main") != 0) database.fail(SQLITE_READONLY);
    // It keeps other programs out, and needs no shared memory.
    database.execute("PRAGMA locking_mode = EXCLUSIVE");
    define_row_checksum(database);

    steps_.insert(steps_.end(), options_.later_formats.begin(), options_.later_formats.end());
    format_ = check_format(database, steps_.size());
    if (format_ == 0 && state_.stamp() != StateFile::kMaking) meet(Loss{"has been emptied"});
    meet(find_lost_commits(database, file_, options_.vfs, state_));
    // A checkpoint that was cut short leaves pages that make sense only with the whole log.
    if (!fault_.empty() && !database.is_sound()) database.fail(SQLITE_CORRUPT);
    return database;
  }

  const Options& options_;
  bool accepts_loss_ = false;
  std::unique_ptr<Directory> directory_ = std::make_unique<Directory>(options_.directory);
  fs::path file_ = directory_->path() / kStoreFile;
  StateFile state_{*directory_, options_.vfs};
  std::vector<std::string> steps_ = format_steps();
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
  return Opening(options).open();
}

std::string accept_loss(const Options& options) {
  const fs::path file = options.directory / kStoreFile;
  if (is_absent(file) && is_absent(log_of(file)) && is_absent(options.directory / kStateFile)) {
    refuse_absent(options);
  }
  return Opening(options).accept_loss();
}

void export_from_disk(const Options& options, core::Time now, store::StoreSink& sink) {
  if (is_absent(options.directory / kStoreFile)) refuse_absent(options);
  Options unchanged = options;
  unchanged.jump_seq = false;  // It gives out no seq.
  const auto store = Opening(unchanged).open();
  export_tables(*store, store->database(), now, sink);
}

std::unique_ptr<store::Store> open_in_memory(std::size_t max_bytes) {
  Database database(":memory:");
  database.execute(kLayout);
  database.execute(kSettings);
  define_row_checksum(database);
  migrate(database, 0, format_steps());
  return std::make_unique<SqliteStore>(std::nullopt, std::move(database),
                                       Space::Limits{.most = max_bytes}, nullptr);
}

}  // namespace holler::sqlite
