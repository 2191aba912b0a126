#pragma once

#include <dirent.h>

#include <cstddef>
#include <filesystem>
#include <memory>

namespace holler::sqlite {

// A data directory, made if it is missing, and locked against other brokers while this exists.
class Directory {
 public:
  // Throws queue::StoreError.
  explicit Directory(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::size_t disk_size() const;
  std::size_t free_space() const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<DIR, int (*)(DIR*)> handle_;
};

}  // namespace holler::sqlite
