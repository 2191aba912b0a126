#include "broker/store/sqlite/files/backup.h"

#include <sqlite3.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "broker/store/sqlite/files/directory.h"
#include "broker/store/sqlite/files/namespace_copy.h"
#include "broker/store/sqlite/files/stamp.h"
#include "broker/store/sqlite/format.h"

namespace holler::sqlite {
namespace {

using store::StoreError;

constexpr std::size_t kPiece = 256 * core::kKiB;
// SQLite's files read less than 128 KiB a call.
constexpr std::size_t kRead = 64 * core::kKiB;
constexpr std::size_t kCopyStep = 4 * core::kMiB;

[[noreturn]] void fail_backup(const std::string& why) {
  throw StoreError(StoreError::Kind::kUndone, "the backup failed: " + why);
}

// Reports any failure as kUndone: that of a copy must not stop the store.
void work_on_copy(const std::function<void()>& work) {
  try {
    work();
  } catch (const StoreError& error) {
    fail_backup(error.what());
  }
}

std::unique_ptr<Database> make_scratch(const std::filesystem::path& directory) {
  const std::filesystem::path path = directory / "backup.tmp";
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
  if (!make_private_file(path)) {
    throw StoreError(StoreError::Kind::kUndone, "backup.tmp is in the way, in the data directory");
  }
  auto scratch = std::make_unique<Database>(path.string());
  // Without a name, it is gone however the backup or the broker ends.
  std::filesystem::remove(path, ignored);
  scratch->execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  return scratch;
}

// The header of a copy asks for a write-ahead log, as its source's does, and a file without a name
// cannot have one.
void make_readable_without_log(Database& copy) {
  constexpr std::string_view kNoLog = "\x01\x01";
  constexpr sqlite3_int64 kPlaceInHeader = 18;
  sqlite3_file* file = copy.file(SQLITE_FCNTL_FILE_POINTER);
  copy.check(
      file->pMethods->xWrite(file, kNoLog.data(), static_cast<int>(kNoLog.size()), kPlaceInHeader));
  copy.check(sqlite3_db_release_memory(copy.handle()));  // It has the old header in its cache.
}

// It first copies the whole store. For one namespace, it then builds a second file from that.
class FileBackup final : public store::Backup {
 public:
  FileBackup(Database& source, const Space& space, std::filesystem::path directory,
             std::optional<std::string> only_namespace)
      : source_(source),
        space_(space),
        directory_(std::move(directory)),
        only_namespace_(std::move(only_namespace)),
        page_size_(static_cast<std::size_t>(source.ask("PRAGMA page_size"))),
        left_(static_cast<std::size_t>(source.ask("PRAGMA page_count")) * page_size_),
        copy_(make_scratch(directory_)) {
    // SQLite repeats in the copy whatever this same connection changes in the source.
    copying_.reset(sqlite3_backup_init(copy_->handle(), "main", source.handle(), "main"));
    if (!copying_) fail_backup(sqlite3_errmsg(copy_->handle()));
  }

  std::optional<std::string> next() override {
    if (copying_) {
      if (!source_.in_transaction()) copy();
    } else if (only_namespace_) {
      require_room(kCopyStep);
      work_on_copy([this, name = *only_namespace_] { pick_out(name); });
    } else {
      return read();
    }
    return "";
  }

 private:
  void require_room(std::size_t bytes) const {
    if (!space_.has_room_for_copy(bytes)) fail_backup("the broker's disk has no room for a copy");
  }

  void copy() {
    require_room(left_);
    const int result =
        sqlite3_backup_step(copying_.get(), static_cast<int>(kCopyStep / page_size_));
    if (result != SQLITE_OK && result != SQLITE_DONE) fail_backup(sqlite3_errstr(result));
    left_ = static_cast<std::size_t>(sqlite3_backup_remaining(copying_.get())) * page_size_;
    size_ = static_cast<std::size_t>(sqlite3_backup_pagecount(copying_.get())) * page_size_;
    if (result == SQLITE_DONE) copying_.reset();
  }

  void pick_out(const std::string& name) {
    if (!picking_) {
      make_readable_without_log(*copy_);
      part_ = make_scratch(directory_);
      picking_ = std::make_unique<NamespaceCopy>(*copy_, *part_, name);
    }
    if (picking_->step(kCopyStep)) return;
    picking_.reset();
    only_namespace_.reset();
    copy_ = std::move(part_);
    page_size_ = static_cast<std::size_t>(copy_->ask("PRAGMA page_size"));
    size_ = static_cast<std::size_t>(copy_->ask("PRAGMA page_count")) * page_size_;
  }

  std::optional<std::string> read() {
    if (offset_ == size_) return std::nullopt;
    sqlite3_file* file = copy_->file(SQLITE_FCNTL_FILE_POINTER);
    std::string piece(std::min(kPiece, size_ - offset_), '\0');
    for (std::size_t done = 0; done < piece.size(); done += kRead) {
      const std::size_t start = offset_ + done;
      const int result = file->pMethods->xRead(
          file, piece.data() + done, static_cast<int>(std::min(kRead, piece.size() - done)),
          static_cast<sqlite3_int64>(start));
      if (result != SQLITE_OK) fail_backup(sqlite3_errstr(result));
    }
    if (offset_ == 0) mark_as_backup(piece);
    for (std::size_t page = 0; page < piece.size(); page += page_size_) {
      make_stamp_unrelated(std::span(piece).subspan(page, page_size_));
    }
    offset_ += piece.size();
    return piece;
  }

  Database& source_;
  const Space& space_;
  std::filesystem::path directory_;
  std::optional<std::string> only_namespace_;  // Empty once `copy_` has only that.
  std::size_t page_size_;
  std::size_t left_;
  std::size_t size_ = 0;
  std::size_t offset_ = 0;
  std::unique_ptr<Database> copy_;
  std::unique_ptr<Database> part_;
  std::unique_ptr<NamespaceCopy> picking_;
  std::unique_ptr<sqlite3_backup, int (*)(sqlite3_backup*)> copying_{nullptr,
                                                                     sqlite3_backup_finish};
};

class MemoryBackup final : public store::Backup {
 public:
  MemoryBackup(Database& source, std::optional<std::string> only_namespace)
      : source_(source), only_namespace_(std::move(only_namespace)) {}

  std::optional<std::string> next() override {
    if (!image_) {
      if (source_.in_transaction()) return "";
      if (only_namespace_) {
        Database part(":memory:");
        NamespaceCopy(source_, part, *only_namespace_).step(SIZE_MAX);
        serialize(part);
      } else {
        serialize(source_);
      }
    }
    if (rest_.empty()) return std::nullopt;
    std::string piece(rest_.substr(0, kPiece));
    if (rest_.data() == image_.get()) mark_as_backup(piece);
    rest_.remove_prefix(piece.size());
    return piece;
  }

 private:
  void serialize(Database& database) {
    sqlite3_int64 size = 0;
    image_.reset(sqlite3_serialize(database.handle(), "main", &size, 0));
    if (!image_) fail_backup("there is no memory for a copy");
    rest_ = {static_cast<const char*>(image_.get()), static_cast<std::size_t>(size)};
  }

  Database& source_;
  std::optional<std::string> only_namespace_;
  std::unique_ptr<void, void (*)(void*)> image_{nullptr, sqlite3_free};
  std::string_view rest_;
};

}  // namespace

std::unique_ptr<store::Backup> back_up_file(Database& source, const Space& space,
                                            const std::filesystem::path& directory,
                                            const std::optional<std::string>& only_namespace) {
  std::unique_ptr<store::Backup> backup;
  work_on_copy(
      [&] { backup = std::make_unique<FileBackup>(source, space, directory, only_namespace); });
  return backup;
}

std::unique_ptr<store::Backup> back_up_memory(Database& source,
                                              const std::optional<std::string>& only_namespace) {
  return std::make_unique<MemoryBackup>(source, only_namespace);
}

}  // namespace holler::sqlite
