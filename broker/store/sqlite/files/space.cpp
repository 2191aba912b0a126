#include "broker/store/sqlite/files/space.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <utility>

#include "broker/store/sqlite/files/wal.h"

namespace holler::sqlite {
namespace {

using core::kKiB;
using core::kMiB;

constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max();
constexpr std::size_t kMeasureEvery = 64 * kKiB;
constexpr std::size_t kShrinkStep = kMiB;
constexpr std::size_t kLargestChunk = 1024 * kMiB;

void set_chunk_size(sqlite3_file* file, std::size_t bytes) {
  auto chunk = static_cast<int>(bytes);
  file->pMethods->xFileControl(file, SQLITE_FCNTL_CHUNK_SIZE, &chunk);
}

}  // namespace

Space::Space(Database& database, Limits limits, FileWatch* files)
    : database_(database),
      limits_(std::move(limits)),
      files_(files),
      page_size_(static_cast<std::size_t>(database.ask("PRAGMA page_size"))),
      can_shrink_(database.ask("PRAGMA auto_vacuum") != 0) {
  const std::size_t most = limits_.most == 0 ? kNoLimit : limits_.most;
  if (on_disk()) {
    const std::size_t share = std::min(most, limits_.disk_size) / 8;
    log_size_ = std::clamp(share, 256 * kKiB, 32 * kMiB);
    margin_ = log_size_ / 8 / page_size_ * page_size_;
    least_free_ = std::min(limits_.disk_size / 16, 64 * kMiB);
    database_.execute("PRAGMA journal_size_limit = " + std::to_string(log_size_));
    const auto note_frames = [](void* space, sqlite3*, const char*, int frames) {
      static_cast<Space*>(space)->frames_in_log_ = static_cast<std::size_t>(frames);
      return SQLITE_OK;
    };
    sqlite3_wal_hook(database_.handle(), note_frames, this);
  }
  most_used_ = most - std::min(most, log_size_ + 2 * margin_);
  // The empty tables are a fixed cost, and would take all of a small limit.
  if (!on_disk() && limits_.most != 0) most_used_ += file_bytes() - unused_bytes();
  // A broker that was killed may have left a commit that can be read but is not yet synced.
  checkpoint();
}

std::size_t Space::file_bytes() {
  return static_cast<std::size_t>(page_count_.number().value_or(0)) * page_size_;
}

std::size_t Space::unused_bytes() {
  return static_cast<std::size_t>(free_pages_.number().value_or(0)) * page_size_;
}

void Space::measure() {
  used_ = used_now();
  written_at_used_ = database_.bytes_written();
}

std::size_t Space::allocate(sqlite3_file* file, std::size_t bytes) const {
  // Without a chunk size, SQLite ignores the hint.
  set_chunk_size(file, page_size_);
  auto size = static_cast<sqlite3_int64>(bytes);
  if (file->pMethods->xFileControl(file, SQLITE_FCNTL_SIZE_HINT, &size) == SQLITE_OK) return bytes;
  database_.check(file->pMethods->xFileSize(file, &size));
  return std::min(bytes, static_cast<std::size_t>(size));
}

bool Space::reserve() {
  sqlite3_file* file = database_.file(SQLITE_FCNTL_FILE_POINTER);
  const std::size_t needed = file_bytes();
  const std::size_t length = allocate(file, needed + margin_);
  const std::size_t log_length = allocate(database_.file(SQLITE_FCNTL_JOURNAL_POINTER), log_size_);
  reserved_ = length == needed + margin_ && log_length == log_size_;
  if (length < needed) return false;
  // A checkpoint cuts the file to the fewest chunks that hold its pages. With chunks this large,
  // that is `length`, margin and all.
  const std::size_t chunks = length / kLargestChunk + 1;
  set_chunk_size(file, (length + chunks - 1) / chunks);
  return true;
}

bool Space::has_room(std::size_t bytes) {
  const std::size_t written = database_.bytes_written();
  if (written - written_at_used_ >= kMeasureEvery) measure();
  const std::size_t used = used_ + (written - written_at_used_);
  if (bytes > most_used_ || used > most_used_ - bytes) return false;
  if (!on_disk()) return true;
  // What is written takes room in the log and then in the main file.
  return reserved_ && free_ >= least_free_ &&
         bytes + (written - written_at_free_) <= (free_ - least_free_) / 2;
}

bool Space::has_room_for_copy(std::size_t left) const {
  return limits_.free_space() >= least_free_ + left;
}

void Space::before_commit() {
  // A page in the log that had no place in the main file would keep the log from being reused.
  if (on_disk() && !reserve()) database_.fail(SQLITE_FULL);
}

void Space::after_commit() {
  // This leaves three quarters of the log's reserved space for the next transaction.
  if (on_disk() && frames_in_log_ >= log_size_ / 4 / page_size_) {
    checkpoint();
  } else {
    reset_estimates();
  }
}

void Space::reset_estimates() {
  measure();
  if (!on_disk()) return;
  free_ = limits_.free_space();
  written_at_free_ = database_.bytes_written();
}

void Space::checkpoint() {
  if (on_disk()) reserve();
  // If it cannot write, the pages stay in the log, and the next one copies them all again.
  const int result = sqlite3_wal_checkpoint(database_.handle(), nullptr);
  if (result == SQLITE_IOERR_FSYNC) database_.fail(result);
  if (files_ != nullptr) files_->checkpointed();
  reset_estimates();
}

void Space::retire_log() {
  if (!on_disk()) return;
  reserve();
  int logged = 0;
  int copied = 0;
  database_.check(sqlite3_wal_checkpoint_v2(database_.handle(), "main", SQLITE_CHECKPOINT_PASSIVE,
                                            &logged, &copied));
  if (copied != logged) return;
  // SQLite ignores a log without a header, so it cannot harm a backup that is put beside it.
  constexpr std::array<char, wal::kHeaderSize> kZeros{};
  sqlite3_file* log = database_.file(SQLITE_FCNTL_JOURNAL_POINTER);
  database_.check(log->pMethods->xWrite(log, kZeros.data(), kZeros.size(), 0));
  database_.check(log->pMethods->xSync(log, SQLITE_SYNC_FULL));
}

bool Space::tidy() {
  if (!database_.in_transaction()) {
    if (!reserved_) reserve();
    reset_estimates();
  } else if (!on_disk()) {
    measure();  // What has just been freed may be needed before the commit.
  }
  const std::size_t unused = unused_bytes();
  const std::size_t slack = on_disk() ? std::min(margin_, kShrinkStep) : 0;
  if (unused <= slack || !can_shrink_) {
    // Only a checkpoint shortens the file, and an idle store would have none.
    if (!database_.in_transaction() && std::exchange(shrunk_, false)) checkpoint();
    return false;
  }
  const std::size_t step = std::min(unused - slack, kShrinkStep);
  database_.begin();
  database_.execute("PRAGMA incremental_vacuum(" + std::to_string(step / page_size_) + ")");
  if (unused_bytes() == unused) return false;
  shrunk_ = true;
  // Returning a page may mean moving one that is in use, so go slowly while most pages are.
  const bool is_urgent = unused > file_bytes() / 2 || !has_room(0);
  return is_urgent || unused_bytes() <= slack;
}

}  // namespace holler::sqlite
