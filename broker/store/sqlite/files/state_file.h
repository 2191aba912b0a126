#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/sqlite/files/directory.h"
#include "broker/store/sqlite/files/raw_file.h"
#include "broker/store/sqlite/files/stamp.h"

namespace holler::sqlite {

constexpr std::string_view kStateFile = "holler.state";

// A small file beside the store that names the last confirmed commit. It is written only after that
// commit is synced. So it is exact after a kill, and after a power cut it may be behind but is
// never ahead: a store that lacks its commit has lost something.
class StateFile {
 public:
  // What the file holds while the store is being made, and has confirmed nothing.
  static constexpr Stamp kBeingCreated{};

  // Reads it, and changes nothing.
  StateFile(const Directory& directory, std::string vfs);

  const std::filesystem::path& path() const { return path_; }
  // Empty if the file is missing or damaged, or there was no room for it.
  const std::optional<Stamp>& stamp() const { return stamp_; }
  bool is_damaged() const { return is_damaged_; }

  // Makes the file if need be, and syncs it.
  void save(const Stamp& stamp);
  // The same, but on a full disk the store goes on without the file. It throws
  // only if an old stamp stays, which would make the store look like another one at the next start.
  void try_to_save(const Stamp& stamp);
  // It does not sync. Before the first save, or if it fails, the file only falls behind.
  void update(const Stamp& stamp);

 private:
  void write(const Stamp& stamp);

  const Directory& directory_;
  std::filesystem::path path_;
  std::string vfs_;
  std::optional<RawFile> file_;
  std::optional<Stamp> stamp_;
  bool is_damaged_ = false;
};

}  // namespace holler::sqlite
