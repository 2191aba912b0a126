#pragma once

#include <dirent.h>

#include <cstddef>
#include <filesystem>
#include <memory>

namespace holler::sqlite {

// A data directory, made if it is missing, and locked against other brokers while this exists.
class Directory {
 public:
  // Throws store::StoreError.
  explicit Directory(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::size_t disk_size() const;
  std::size_t free_space() const;
  // Makes the names of its files survive a power cut.
  void sync() const;

 private:
  std::filesystem::path path_;
  std::unique_ptr<DIR, int (*)(DIR*)> handle_;
};

// Whether a broker holds the lock on the directory now.
bool is_in_use(const std::filesystem::path& directory);

// Where SQLite keeps the write-ahead log of `file`.
std::filesystem::path log_of(const std::filesystem::path& file);

// Makes an empty file that only its owner can read, and returns false if there is one already.
// SQLite would let everyone read it, and the directory may not be private.
bool make_private_file(const std::filesystem::path& file);
// If everyone may read the file, as after a copy, restricts it to its owner.
void restrict_to_owner(const std::filesystem::path& file);

}  // namespace holler::sqlite
