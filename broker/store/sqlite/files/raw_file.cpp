#include "broker/store/sqlite/files/raw_file.h"

#include <cstdlib>
#include <new>

#include "broker/core/text/text.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/store.h"

namespace holler::sqlite {
namespace {

sqlite3_vfs& vfs_named(const std::string& name) {
  return *sqlite3_vfs_find(name.empty() ? nullptr : name.c_str());
}

}  // namespace

void RawFile::FreeName::operator()(const char* name) const {
  sqlite3_free_filename(const_cast<char*>(name));  // It takes no const before SQLite 3.40.
}

void RawFile::Close::operator()(sqlite3_file* file) const {
  if (file->pMethods != nullptr) file->pMethods->xClose(file);
  std::free(file);
}

RawFile::RawFile(const std::filesystem::path& path, const std::string& vfs, Access access)
    : path_(path), name_(sqlite3_create_filename(path.c_str(), "", "", 0, nullptr)) {
  sqlite3_vfs& system = vfs_named(vfs);
  file_ = static_cast<sqlite3_file*>(std::calloc(1, static_cast<std::size_t>(system.szOsFile)));
  owned_.reset(file_);
  if (!name_ || !owned_) throw std::bad_alloc();
  const int mode =
      access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  int granted = 0;
  check(system.xOpen(&system, name_.get(), file_, SQLITE_OPEN_MAIN_DB | mode, &granted));
  if ((granted & mode) == 0) check(SQLITE_READONLY);
}

bool RawFile::has_bytes(const std::filesystem::path& path, const std::string& vfs) {
  sqlite3_vfs& system = vfs_named(vfs);
  int found = 0;  // To SQLite, an empty file does not exist.
  system.xAccess(&system, path.c_str(), SQLITE_ACCESS_EXISTS, &found);
  return found != 0;
}

std::size_t RawFile::size() const {
  sqlite3_int64 size = 0;
  check(file_->pMethods->xFileSize(file_, &size));
  return static_cast<std::size_t>(size);
}

std::string RawFile::read(std::size_t offset, std::size_t count) const {
  std::string bytes(count, '\0');
  const int result = file_->pMethods->xRead(file_, bytes.data(), static_cast<int>(count),
                                            static_cast<sqlite3_int64>(offset));
  if (result != SQLITE_IOERR_SHORT_READ) check(result);
  return bytes;
}

void RawFile::write(std::size_t offset, std::string_view bytes) {
  check(file_->pMethods->xWrite(file_, bytes.data(), static_cast<int>(bytes.size()),
                                static_cast<sqlite3_int64>(offset)));
}

void RawFile::sync() { check(file_->pMethods->xSync(file_, SQLITE_SYNC_FULL)); }

void RawFile::truncate() { check(file_->pMethods->xTruncate(file_, 0)); }

void RawFile::check(int result) const {
  if (result == SQLITE_OK) return;
  throw store::StoreError(
      store::StoreError::Kind::kUndone,
      "the store's file " + core::quote(path_.string()) + " " + describe_failure(result));
}

}  // namespace holler::sqlite
