#pragma once

#include <sqlite3.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace holler::sqlite {

// The bytes of a file, reached through the SQLite VFS that the store uses. Failures are thrown as
// store::StoreError.
class RawFile {
 public:
  enum class Access { kRead, kCreate };

  // An empty `vfs` is the usual one.
  RawFile(const std::filesystem::path& path, const std::string& vfs, Access access);
  // Borrows a file that SQLite has open.
  RawFile(std::filesystem::path path, sqlite3_file* file) : path_(std::move(path)), file_(file) {}

  static bool has_bytes(const std::filesystem::path& path, const std::string& vfs);

  std::size_t size() const;
  // Up to 64 KiB. What lies beyond the end reads as zeros.
  std::string read(std::size_t offset, std::size_t count) const;
  void write(std::size_t offset, std::string_view bytes);
  void sync();
  void truncate();

 private:
  struct FreeName {
    void operator()(const char* name) const;
  };
  struct Close {
    void operator()(sqlite3_file* file) const;
  };

  void check(int result) const;

  std::filesystem::path path_;
  std::unique_ptr<const char, FreeName> name_;
  std::unique_ptr<sqlite3_file, Close> owned_;
  sqlite3_file* file_ = nullptr;
};

}  // namespace holler::sqlite
