#pragma once

#include <sqlite3.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace holler::sqlite {

// A SQLite VFS whose files are in memory, and which fails as disks do. One exists at a time.
class FaultyDisk {
 public:
  static constexpr const char* kName = "faulty";

  explicit FaultyDisk(unsigned seed = 0);
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  // After that many more writes and syncs, all of them fail until restore_power().
  void cut_power_after(std::size_t operations) { operations_left_ = operations; }
  bool has_power() const { return operations_left_ > 0; }
  // Each write that was not synced is lost, kept or torn. No file may be open.
  void restore_power();

  bool full = false;       // No file can grow, even into space that was just freed.
  std::string unwritable;  // A file that takes no bytes, as on a full copy-on-write disk.
  bool syncs_fail = false;
  bool syncs_lie = false;  // They succeed, and do nothing.
  std::size_t syncs = 0;
  std::size_t bytes_written = 0;

 private:
  // A write, or with no bytes a change of length to `offset`.
  struct Change {
    std::size_t offset = 0;
    std::string bytes;

    void apply(std::string& image) const;
  };
  struct File {
    std::string current;
    std::string synced;
    std::vector<Change> unsynced;
  };
  struct Handle;

  bool spend_operation();
  int change(File& file, Change change);
  int sync(File& file);
  static sqlite3_io_methods methods();

  sqlite3_vfs vfs_;
  sqlite3_io_methods methods_ = methods();
  std::mt19937 random_;
  std::map<std::string, File> files_;
  std::size_t operations_left_ = SIZE_MAX;
};

}  // namespace holler::sqlite
