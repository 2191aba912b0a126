#include "broker/store/sqlite/files/file_watch.h"

#include <sys/stat.h>

#include <algorithm>

#include "broker/store/sqlite/files/wal.h"
#include "broker/store/sqlite/format.h"

namespace holler::sqlite {
namespace {

std::size_t stamp_page_index(Database& database) {
  return static_cast<std::size_t>(
      database.ask("SELECT rootpage - 1 FROM sqlite_schema WHERE name = 'last_commit'"));
}

}  // namespace

FileWatch::FileWatch(Database& database, std::filesystem::path file)
    : database_(database),
      main_path_(std::move(file)),
      log_path_(log_of(main_path_)),
      page_size_(static_cast<std::size_t>(database.ask("PRAGMA page_size"))),
      stamp_offset_(stamp_page_index(database) * page_size_),
      main_(main_path_, database.file(SQLITE_FCNTL_FILE_POINTER)),
      log_(log_path_, database.file(SQLITE_FCNTL_JOURNAL_POINTER)),
      committed_(read_stamp(database)),
      main_stamp_(read_main_stamp()) {
  note_sizes();
}

void FileWatch::check_contents() {
  has_changed_ =
      has_changed_ || main_.size() < main_size_ || log_.size() < log_size_ ||
      read_main_stamp() != main_stamp_ ||
      (!last_frame_.empty() && log_.read(last_frame_offset_, last_frame_.size()) != last_frame_);
  if (has_changed_) refuse("truncated or overwritten");
}

void FileWatch::check() {
  check_contents();
  has_moved_ = has_moved_ || identity_of(main_path_) != main_identity_ ||
               identity_of(log_path_) != log_identity_;
  if (has_moved_) refuse("removed, renamed or replaced");
}

void FileWatch::committed(const Stamp& stamp, std::size_t frames_in_log) {
  committed_ = stamp;
  const std::size_t offset = wal::frame_offset(frames_in_log - 1, page_size_);
  std::string frame = log_.read(offset, wal::kFrameHeaderSize);
  has_changed_ |= !wal::ends_commit(log_.read(0, wal::kHeaderSize), frame);
  // A commit may cut a long log back to its usual length.
  if (log_.size() < log_size_) {
    const auto usual = static_cast<std::size_t>(database_.ask("PRAGMA journal_size_limit"));
    log_size_ = std::max(std::min(log_size_, usual), wal::frame_offset(frames_in_log, page_size_));
  }
  check();
  last_frame_offset_ = offset;
  last_frame_ = std::move(frame);
  note_sizes();
}

void FileWatch::checkpointed() {
  // A checkpoint that could not write leaves the old stamp.
  if (read_main_stamp() == committed_) main_stamp_ = committed_;
  main_size_ = main_.size();
  check_contents();
  last_frame_.clear();
}

FileWatch::Identity FileWatch::identity_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

std::optional<Stamp> FileWatch::read_main_stamp() const {
  return stamp_in_page(main_.read(stamp_offset_, page_size_));
}

void FileWatch::note_sizes() {
  main_size_ = main_.size();
  log_size_ = log_.size();
}

void FileWatch::refuse(const char* fault) const {
  database_.refuse(std::string("or its log was ") + fault +
                   " while in use; stop the broker, and put the files back or restore a backup");
}

}  // namespace holler::sqlite
