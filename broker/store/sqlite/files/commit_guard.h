#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/file_watch.h"
#include "broker/store/sqlite/files/stamp.h"
#include "broker/store/sqlite/files/state_file.h"

namespace holler::sqlite {

// What a store on disk adds to each commit, so that none can be lost unnoticed: it checks the
// files, stamps the commit, and records the stamp in the state file.
class CommitGuard {
 public:
  CommitGuard(Database& database, const std::filesystem::path& file, StateFile state);

  FileWatch& files() { return files_; }

  // Called in the transaction.
  void before_commit();
  void after_commit(std::size_t frames_in_log);
  // For a commit that writes nothing, but may still confirm what is stored, such as a repeated id.
  void check_without_commit();
  // Syncs the state file, at the last commit, if the disk has room for it.
  void save_state() { state_.try_to_save(last_); }
  bool has_state() const { return state_.stamp().has_value(); }

 private:
  Stamp next() const { return {start_, last_.start, last_.commit + 1}; }

  FileWatch files_;
  StateFile state_;
  Stamp last_;
  std::uint64_t start_ = 0;
  std::chrono::steady_clock::time_point next_idle_check_;
  Statement write_stamp_;
};

}  // namespace holler::sqlite
