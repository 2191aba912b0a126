#include "broker/store/sqlite/files/backup.h"

#include <sqlite3.h>

#include <algorithm>

#include "broker/store/sqlite/files/directory.h"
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

class FileBackup final : public store::Backup {
 public:
  FileBackup(Database& source, const Space& space, const std::filesystem::path& scratch)
      : source_(source),
        space_(space),
        page_size_(static_cast<std::size_t>(source.ask("PRAGMA page_size"))),
        left_(static_cast<std::size_t>(source.ask("PRAGMA page_count")) * page_size_),
        copy_(scratch.string()) {
    // Without a name, it is gone however the backup or the broker ends.
    std::error_code ignored;
    std::filesystem::remove(scratch, ignored);
    copy_.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    // SQLite repeats in the copy whatever this same connection changes in the source.
    copying_.reset(sqlite3_backup_init(copy_.handle(), "main", source.handle(), "main"));
    if (!copying_) fail_backup(sqlite3_errmsg(copy_.handle()));
  }

  std::optional<std::string> next() override {
    if (!copying_) return read();
    if (!source_.in_transaction()) copy();
    return "";
  }

 private:
  void copy() {
    if (!space_.has_room_for_copy(left_)) fail_backup("the broker's disk has no room for a copy");
    const int result =
        sqlite3_backup_step(copying_.get(), static_cast<int>(kCopyStep / page_size_));
    if (result != SQLITE_OK && result != SQLITE_DONE) fail_backup(sqlite3_errstr(result));
    left_ = static_cast<std::size_t>(sqlite3_backup_remaining(copying_.get())) * page_size_;
    size_ = static_cast<std::size_t>(sqlite3_backup_pagecount(copying_.get())) * page_size_;
    if (result == SQLITE_DONE) copying_.reset();
  }

  std::optional<std::string> read() {
    if (offset_ == size_) return std::nullopt;
    sqlite3_file* file = copy_.file(SQLITE_FCNTL_FILE_POINTER);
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
  std::size_t page_size_;
  std::size_t left_;
  std::size_t size_ = 0;
  std::size_t offset_ = 0;
  Database copy_;
  std::unique_ptr<sqlite3_backup, int (*)(sqlite3_backup*)> copying_{nullptr,
                                                                     sqlite3_backup_finish};
};

class MemoryBackup final : public store::Backup {
 public:
  explicit MemoryBackup(Database& source) : source_(source) {}

  std::optional<std::string> next() override {
    if (!image_) {
      if (source_.in_transaction()) return "";
      sqlite3_int64 size = 0;
      image_.reset(sqlite3_serialize(source_.handle(), "main", &size, 0));
      if (!image_) fail_backup("there is no memory for a copy");
      rest_ = {static_cast<const char*>(image_.get()), static_cast<std::size_t>(size)};
    }
    if (rest_.empty()) return std::nullopt;
    std::string piece(rest_.substr(0, kPiece));
    if (rest_.data() == image_.get()) mark_as_backup(piece);
    rest_.remove_prefix(piece.size());
    return piece;
  }

 private:
  Database& source_;
  std::unique_ptr<void, void (*)(void*)> image_{nullptr, sqlite3_free};
  std::string_view rest_;
};

}  // namespace

std::unique_ptr<store::Backup> back_up_file(Database& source, const Space& space,
                                            const std::filesystem::path& directory) {
  try {
    const std::filesystem::path scratch = directory / "backup.tmp";
    std::error_code ignored;
    std::filesystem::remove(scratch, ignored);
    if (!make_private_file(scratch)) {
      throw StoreError(StoreError::Kind::kUndone,
                       "backup.tmp is in the way, in the data directory");
    }
    return std::make_unique<FileBackup>(source, space, scratch);
  } catch (const StoreError& error) {
    // Report it as kUndone: a failure of the copy must not stop the store.
    fail_backup(error.what());
  }
}

std::unique_ptr<store::Backup> back_up_memory(Database& source) {
  return std::make_unique<MemoryBackup>(source);
}

}  // namespace holler::sqlite
