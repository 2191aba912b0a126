#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>

namespace holler::net {

// Changes when a file is written or replaced, or a link on the way to it leads somewhere else.
struct FileStamp {
  FileStamp() = default;
  // Empty for anything but a regular file.
  explicit FileStamp(const std::filesystem::path& path);
  bool operator==(const FileStamp&) const = default;

  std::filesystem::path resolved;
  std::filesystem::file_time_type written;
  std::time_t changed = 0;  // ctime, which a copy cannot preserve.
  std::uint64_t inode = 0;
  std::int64_t size = 0;
};

}  // namespace holler::net
