#pragma once

#include <sqlite3.h>

#include <string>

namespace holler::sqlite {

// A SQLite VFS that joins adjacent writes to a file, and passes everything on to another VFS.
// SQLite makes a system call for each page, and two for each page of the log. The kernel takes the
// same bytes in less than half the time if they come in large pieces.
//
// A write may therefore fail late: in the next write, sync or truncation, or in a read of its
// bytes. SQLite ends each commit and checkpoint with a sync, so those still fail. It has no shared
// memory, so a database needs `locking_mode = EXCLUSIVE` to have a write-ahead log.
class CoalescingVfs {
 public:
  // An empty `base` is the usual VFS. This must outlive the connections that use it.
  explicit CoalescingVfs(const std::string& base);
  CoalescingVfs(const CoalescingVfs&) = delete;
  CoalescingVfs& operator=(const CoalescingVfs&) = delete;
  ~CoalescingVfs() { sqlite3_vfs_unregister(&vfs_); }

  const char* name() const { return name_.c_str(); }

 private:
  struct Vfs : sqlite3_vfs {
    sqlite3_vfs* base;
  };

  std::string name_;
  Vfs vfs_{};
};

}  // namespace holler::sqlite
