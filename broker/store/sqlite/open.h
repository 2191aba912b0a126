#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/export_target.h"
#include "broker/store/sqlite/format.h"
#include "broker/store/store.h"

namespace holler::sqlite {

// The store's file within its directory. A backup is restored by giving it this name.
constexpr std::string_view kStoreFile = "holler.db";

struct Options {
  std::filesystem::path directory;
  std::size_t max_disk = 0;  // 0 is no limit.
  std::function<void(std::string_view)> warn;

  // For tests: without the jump at each start, seq counts 1, 2, 3 and a copy would reuse some.
  bool jump_seq = true;
  // For tests: migrations to formats after the current one.
  std::vector<FormatStep> later_formats;
  // For tests: how often a long migration is reported to `warn`.
  std::chrono::milliseconds progress_interval = std::chrono::seconds(3);
  // For tests: the name of a SQLite VFS, and a stand-in for asking how many bytes the disk has
  // free.
  std::string vfs;
  std::function<std::size_t()> free_space;
};

// Makes the directory if there is none. Throws store::StoreError, and leaves the store as it is, if
// another broker has it, or it is newer, damaged or unwritable, or has lost what it confirmed.
std::unique_ptr<store::Store> open_on_disk(const Options& options);

// Makes a store that has lost commits usable with what is left of it, which may be nothing. Returns
// what was wrong, as the end of a sentence that starts "the store", or an empty string. Throws if
// what is left is damaged.
std::string accept_loss(const Options& options);

// Gives `sink` all that the store holds. It throws as open_on_disk() does, and if there is no
// store.
void export_from_disk(const Options& options, core::Time now, store::ExportTarget& sink);

// Nothing in it outlives the object. has_room_for_id() keeps publish ids within `max_id_bytes`, and
// has_room() keeps all else within `max_bytes`. For both, 0 is no limit.
std::unique_ptr<store::Store> open_in_memory(std::size_t max_bytes, std::size_t max_id_bytes = 0);

}  // namespace holler::sqlite
