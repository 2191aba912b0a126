#include "broker/store/sqlite/files/coalescing_vfs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string_view>

#include "broker/net/handles.h"
#include "client/common/platform.h"

namespace holler::sqlite {
namespace {

// SQLite's own VFS writes less than 128 KiB a call. Pieces end at multiples of this, which lets the
// kernel cache each in one block of memory.
constexpr sqlite3_int64 kWritePiece = sqlite3_int64{64} * 1024;

// It lies in memory that SQLite allocates, with the base VFS's file right behind it.
class CoalescingFile : public sqlite3_file {
 public:
  CoalescingFile() : sqlite3_file{&kMethods} { pending_.reserve(kWritePiece); }

  // SQLite does not share its descriptor.
  void open_for_preallocation(const char* path) {
    descriptor_ = net::Descriptor(::open(path, O_WRONLY | O_CLOEXEC));
  }

  static sqlite3_file* base_of(sqlite3_file* file) {
    return reinterpret_cast<sqlite3_file*>(&of(file) + 1);
  }

 private:
  static const sqlite3_io_methods kMethods;

  static CoalescingFile& of(sqlite3_file* file) { return *static_cast<CoalescingFile*>(file); }

  template <auto kMethod, class... Arguments>
  static int pass_on(sqlite3_file* file, Arguments... arguments) {
    sqlite3_file* base = base_of(file);
    return (base->pMethods->*kMethod)(base, arguments...);
  }

  // Only for calls whose failure SQLite heeds. It ignores that of most file controls.
  template <auto kMethod, class... Arguments>
  static int flush_and_pass_on(sqlite3_file* file, Arguments... arguments) {
    const int result = of(file).flush();
    return result == SQLITE_OK ? pass_on<kMethod>(file, arguments...) : result;
  }

  static int write(sqlite3_file* file, const void* data, int count, sqlite3_int64 offset) {
    CoalescingFile& self = of(file);
    int result = offset == self.end() ? SQLITE_OK : self.flush();
    std::string_view rest(static_cast<const char*>(data), static_cast<std::size_t>(count));
    while (result == SQLITE_OK && !rest.empty()) {
      if (self.pending_.empty()) self.start_ = offset;
      const std::string_view part =
          rest.substr(0, static_cast<std::size_t>(kWritePiece - offset % kWritePiece));
      self.pending_.append(part);
      rest.remove_prefix(part.size());
      offset += std::ssize(part);
      if (offset % kWritePiece == 0) result = self.flush();
    }
    return result;
  }

  static int read(sqlite3_file* file, void* data, int count, sqlite3_int64 offset) {
    const CoalescingFile& self = of(file);
    return offset < self.end() && offset + count > self.start_
               ? flush_and_pass_on<&sqlite3_io_methods::xRead>(file, data, count, offset)
               : pass_on<&sqlite3_io_methods::xRead>(file, data, count, offset);
  }

  static int size(sqlite3_file* file, sqlite3_int64* bytes) {
    const int result = pass_on<&sqlite3_io_methods::xFileSize>(file, bytes);
    if (result == SQLITE_OK && !of(file).pending_.empty()) {
      *bytes = std::max(*bytes, of(file).end());
    }
    return result;
  }

  // Debian's SQLite lengthens a file by writing a byte into each block, which costs as much as
  // the real write later. It is left what the kernel could not do.
  static int control(sqlite3_file* file, int operation, void* argument) {
    sqlite3_int64 length = 0;
    if (operation == SQLITE_FCNTL_SIZE_HINT && size(file, &length) == SQLITE_OK) {
      const sqlite3_int64 more = *static_cast<sqlite3_int64*>(argument) - length;
      if (more > 0) platform::preallocate(of(file).descriptor_.get(), length, more);
    }
    return pass_on<&sqlite3_io_methods::xFileControl>(file, operation, argument);
  }

  static int close(sqlite3_file* file) {
    const int flushed = of(file).flush();
    const int closed = pass_on<&sqlite3_io_methods::xClose>(file);
    std::destroy_at(&of(file));
    return flushed == SQLITE_OK ? closed : flushed;
  }

  sqlite3_int64 end() const { return start_ + std::ssize(pending_); }

  // Bytes that fail are dropped, or a commit that was refused could reach the log later.
  int flush() {
    if (pending_.empty()) return SQLITE_OK;
    const int result = pass_on<&sqlite3_io_methods::xWrite>(
        this, static_cast<const void*>(pending_.data()), static_cast<int>(pending_.size()), start_);
    const int outcome = result == SQLITE_OK ? result : check_failed_write(result);
    pending_.clear();
    return outcome;
  }

  // The log is reused, so the bytes that could not be written may be there already. A commit is
  // then whole, and a restart would find it, so it must not be refused.
  int check_failed_write(int failure) {
    std::string found(pending_.size(), '\0');
    const int result = pass_on<&sqlite3_io_methods::xRead>(this, static_cast<void*>(found.data()),
                                                           static_cast<int>(found.size()), start_);
    if (result == SQLITE_OK) return found == pending_ ? SQLITE_OK : failure;
    return result == SQLITE_IOERR_SHORT_READ ? failure : result;
  }

  net::Descriptor
      descriptor_;  // Closing it ends the process's locks on the file, so it stays open.
  std::string pending_;
  sqlite3_int64 start_ = 0;  // Where `pending_` belongs in the file.
};

const sqlite3_io_methods CoalescingFile::kMethods{
    .iVersion = 1,
    .xClose = close,
    .xRead = read,
    .xWrite = write,
    .xTruncate = flush_and_pass_on<&sqlite3_io_methods::xTruncate>,
    .xSync = flush_and_pass_on<&sqlite3_io_methods::xSync>,
    .xFileSize = size,
    .xLock = pass_on<&sqlite3_io_methods::xLock>,
    .xUnlock = pass_on<&sqlite3_io_methods::xUnlock>,
    .xCheckReservedLock = pass_on<&sqlite3_io_methods::xCheckReservedLock>,
    .xFileControl = control,
    .xSectorSize = pass_on<&sqlite3_io_methods::xSectorSize>,
    .xDeviceCharacteristics = pass_on<&sqlite3_io_methods::xDeviceCharacteristics>};

}  // namespace

CoalescingVfs::CoalescingVfs(const std::string& base)
    : name_(fmt::format("coalescing-{}", fmt::ptr(this))) {
  sqlite3_vfs* found = sqlite3_vfs_find(base.empty() ? nullptr : base.c_str());
  vfs_ = {*found, found};
  vfs_.zName = name();
  vfs_.szOsFile += static_cast<int>(sizeof(CoalescingFile));
  vfs_.xOpen = [](sqlite3_vfs* vfs, const char* path, sqlite3_file* file, int flags, int* granted) {
    sqlite3_vfs* inner = static_cast<Vfs*>(vfs)->base;
    // Other files are temporary or rarely used, and some are never synced.
    if ((flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)) == 0) {
      return inner->xOpen(inner, path, file, flags, granted);
    }
    auto* outer = std::construct_at(static_cast<CoalescingFile*>(file));
    const int result = inner->xOpen(inner, path, CoalescingFile::base_of(outer), flags, granted);
    // SQLite closes a file that has methods, even if it could not be opened.
    if (CoalescingFile::base_of(outer)->pMethods == nullptr) {
      std::destroy_at(outer);
      std::construct_at(file);
    } else if (inner == sqlite3_vfs_find(nullptr)) {
      outer->open_for_preallocation(path);
    }
    return result;
  };
  sqlite3_vfs_register(&vfs_, 0);
}

}  // namespace holler::sqlite
