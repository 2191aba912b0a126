#include "broker/store/sqlite/files/directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <tuple>

#include "broker/core/text/text.h"
#include "broker/store/store.h"

namespace holler::sqlite {
namespace {

namespace fs = std::filesystem;
using Handle = std::unique_ptr<DIR, int (*)(DIR*)>;

[[noreturn]] void refuse(const fs::path& path, const std::string& fault) {
  throw store::StoreError(store::StoreError::Kind::kUndone, "the data directory " +
                                                                core::quote(path.string()) + " " +
                                                                fault + "; --data chooses another");
}

[[noreturn]] void cannot_be(const char* done, const fs::path& path) {
  const std::string why = std::generic_category().message(errno);
  refuse(path, std::string("cannot be ") + done + ": " + why);
}

// A new directory survives a power cut only if its parent is synced. False leaves errno set.
bool make(const fs::path& path) {
  if (::access(path.c_str(), F_OK) == 0) return true;
  if (errno != ENOENT) return false;
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  if (path.empty() || !make(parent)) return false;
  if (::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) return false;
  const Handle handle(::opendir(parent.c_str()), ::closedir);
  return handle && ::fsync(::dirfd(handle.get())) == 0;
}

// A disk that cannot be asked counts as full.
struct statvfs disk_of(DIR* directory) {
  struct statvfs disk{};
  if (::fstatvfs(::dirfd(directory), &disk) != 0) return {};
  return disk;
}

}  // namespace

Directory::Directory(const fs::path& path) : handle_(nullptr, ::closedir) {
  if (!make(path)) cannot_be("made", path);
  // SQLite would take a relative path that starts with "file:" for a URI.
  path_ = fs::absolute(path);
  handle_.reset(::opendir(path_.c_str()));
  if (!handle_) cannot_be("opened", path);
  if (::access(path_.c_str(), W_OK) != 0) cannot_be("written", path);
  if (::flock(::dirfd(handle_.get()), LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) refuse(path, "is in use by another broker");
  cannot_be("locked", path);
}

std::size_t Directory::disk_size() const {
  const struct statvfs disk = disk_of(handle_.get());
  return disk.f_blocks * disk.f_frsize;
}

std::size_t Directory::free_space() const {
  const struct statvfs disk = disk_of(handle_.get());
  return disk.f_bavail * disk.f_frsize;
}

void Directory::sync() const {
  if (::fsync(::dirfd(handle_.get())) != 0) cannot_be("synced", path_);
}

bool is_in_use(const fs::path& directory) {
  const Handle handle(::opendir(directory.c_str()), ::closedir);
  return handle && ::flock(::dirfd(handle.get()), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

fs::path log_of(const fs::path& file) {
  std::error_code error;
  // SQLite follows a link to the file, and puts the log beside what it finds.
  const fs::path target = fs::is_symlink(file, error) ? fs::canonical(file, error) : fs::path();
  return (target.empty() ? file : target).string() + "-wal";
}

bool make_private_file(const fs::path& file) {
  const int made = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (made < 0 && errno == EEXIST) return false;
  if (made < 0) cannot_be("written", file.parent_path());
  // As SQLite does for its log: a command that root runs must not lock the broker's user out.
  struct stat parent{};
  if (::geteuid() == 0 && ::stat(file.parent_path().c_str(), &parent) == 0) {
    std::ignore = ::fchown(made, parent.st_uid, parent.st_gid);
  }
  ::close(made);
  return true;
}

void restrict_to_owner(const fs::path& file) {
  std::error_code error;  // Only its owner may change it, and some file systems have no modes.
  if ((fs::status(file, error).permissions() & fs::perms::others_all) == fs::perms::none) return;
  fs::permissions(file, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                  error);
}

}  // namespace holler::sqlite
