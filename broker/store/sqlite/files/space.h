#pragma once

#include <cstddef>
#include <functional>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/file_watch.h"

namespace holler::sqlite {

// Decides whether a store may grow, keeps a reserve so that it can go on working on a full disk,
// and returns free pages to the file system. "The log" is SQLite's write-ahead log.
//
// The reserve is allocated inside the store's own files, where no other program can take it: the
// log has a fixed length, and the main file is always longer than its committed pages.
class Space {
 public:
  struct Limits {
    std::size_t most = 0;  // 0 is no limit.
    // These two are left out for a store in memory.
    std::size_t disk_size = 0;
    std::function<std::size_t()> free_space;
  };

  // `files` is notified of each checkpoint, and is null for a store in memory.
  Space(Database& database, Limits limits, FileWatch* files);
  Space(const Space&) = delete;
  Space& operator=(const Space&) = delete;

  bool has_room(std::size_t bytes);
  // The bytes of the pages in use, when they were last measured.
  std::size_t used() const { return used_; }
  std::size_t used_now() { return file_bytes() - unused_bytes(); }
  // Whether the disk could take `left` more bytes of a backup.
  bool has_room_for_copy(std::size_t left) const;

  // Throws if the main file cannot be made long enough for the transaction.
  void before_commit();
  // As of the last commit.
  std::size_t frames_in_log() const { return frames_in_log_; }
  // Empties the log if it has grown long.
  void after_commit();
  // Empties the log into the main file. Called after a rollback, to make the most of the reserve.
  void checkpoint();
  // Empties the log for good, but keeps its length, so that the next start needs no free space.
  // Nothing may be written afterwards.
  void retire_log();
  // Returns some free pages to the disk. True if it should be called again soon.
  bool tidy();

 private:
  bool on_disk() const { return static_cast<bool>(limits_.free_space); }
  std::size_t file_bytes();
  std::size_t unused_bytes();
  void measure();
  void reset_estimates();
  // Makes the file at least that long, as far as the disk allows, and returns how much it got.
  std::size_t allocate(sqlite3_file* file, std::size_t bytes) const;
  // False if the main file is too short even for its pages.
  bool reserve();

  Database& database_;
  Limits limits_;
  FileWatch* files_;
  std::size_t page_size_;
  bool can_shrink_;  // False if another tool has rebuilt the file without auto_vacuum.
  std::size_t log_size_ = 0;
  std::size_t margin_ = 0;      // By how much the main file is longer than its pages.
  std::size_t most_used_ = 0;   // The limit on pages in use, in bytes.
  std::size_t least_free_ = 0;  // What is left to other programs.

  std::size_t frames_in_log_ = 0;
  bool reserved_ = true;
  bool shrunk_ = false;  // The main file may be longer than it need be.
  std::size_t free_ = 0;
  std::size_t used_ = 0;
  // Database::bytes_written() when those two were measured.
  std::size_t written_at_free_ = 0;
  std::size_t written_at_used_ = 0;

  Statement page_count_{database_, "PRAGMA page_count"};
  Statement free_pages_{database_, "PRAGMA freelist_count"};
};

}  // namespace holler::sqlite
