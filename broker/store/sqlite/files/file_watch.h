#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/raw_file.h"
#include "broker/store/sqlite/files/stamp.h"

namespace holler::sqlite {

// Notices when another program deletes, renames, truncates or overwrites an open store's files.
// SQLite would go on committing to them. It compares bytes, as some file systems change a file's
// times late. Once a check has thrown store::StoreError, it always does.
class FileWatch {
 public:
  FileWatch(Database& database, std::filesystem::path file);

  // Checks that the open files hold what the store left in them, so it is safe to write to them.
  void check_contents();
  // Checks that too, and that a restart would find them.
  void check();

  // Called after the store has written to its files. Both check them, and record their new state.
  void committed(const Stamp& stamp, std::size_t frames_in_log);
  void checkpointed();

 private:
  using Identity = std::optional<std::pair<dev_t, ino_t>>;

  static Identity identity_of(const std::filesystem::path& path);
  std::optional<Stamp> read_main_stamp() const;
  void note_sizes();
  [[noreturn]] void refuse(const char* fault) const;

  Database& database_;
  std::filesystem::path main_path_;
  std::filesystem::path log_path_;
  std::size_t page_size_;
  std::size_t stamp_offset_;
  RawFile main_;
  RawFile log_;
  Identity main_identity_ = identity_of(main_path_);
  Identity log_identity_ = identity_of(log_path_);

  std::optional<Stamp> committed_;
  std::optional<Stamp> main_stamp_;
  std::size_t main_size_ = 0;
  std::size_t log_size_ = 0;
  std::size_t last_frame_offset_ = 0;
  std::string last_frame_;  // Its header. Empty once SQLite may start the log again.
  bool has_changed_ = false;
  bool has_moved_ = false;
};

}  // namespace holler::sqlite
