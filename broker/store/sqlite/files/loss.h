#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/state_file.h"

// Finds out, before a store is used, whether it has lost anything that it confirmed. SQLite itself
// takes a missing file for a new database, and damage in its log for the end of the log.
namespace holler::sqlite {

struct Loss {
  std::string fault;  // It completes "the store PATH".
  // The log must not be applied to whatever the main file holds.
  bool is_log_foreign = false;
};

// Looks at the files before SQLite opens them. These two change nothing.
std::optional<Loss> find_loss_in_files(const std::filesystem::path& file, const std::string& vfs,
                                       const StateFile& state);
// Compares the store, as SQLite has recovered it, with the last confirmed commit.
std::optional<Loss> find_lost_commits(Database& database, const std::filesystem::path& file,
                                      const std::string& vfs, const StateFile& state);

// Throws store::StoreError, with what the operator can do.
[[noreturn]] void refuse_loss(const std::filesystem::path& file, const Loss& loss);

}  // namespace holler::sqlite
