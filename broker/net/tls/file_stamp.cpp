#include "broker/net/tls/file_stamp.h"

#include <sys/stat.h>

#include <system_error>

namespace holler::net {

FileStamp::FileStamp(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  std::error_code ignored;
  resolved = std::filesystem::canonical(path, ignored);
  written = std::filesystem::last_write_time(path, ignored);
  changed = status.st_ctime;
  inode = status.st_ino;
  size = status.st_size;
}

}  // namespace holler::net
