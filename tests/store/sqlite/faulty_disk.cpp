#include "tests/store/sqlite/faulty_disk.h"

#include <algorithm>

namespace holler::sqlite {
namespace {

constexpr std::size_t kSector = 512;

FaultyDisk& disk_of(sqlite3_vfs* vfs) { return *static_cast<FaultyDisk*>(vfs->pAppData); }

}  // namespace

struct FaultyDisk::Handle {
  sqlite3_file base;
  FaultyDisk* disk;
  File* file;
  std::size_t chunk;

  static Handle& of(sqlite3_file* base) { return *reinterpret_cast<Handle*>(base); }

  // As SQLite's own VFS does, it keeps to whole chunks.
  int resize(sqlite3_int64 size) const {
    const std::size_t chunks = (static_cast<std::size_t>(size) + chunk - 1) / chunk;
    return disk->change(*file, {chunks * chunk});
  }
};

void FaultyDisk::Change::apply(std::string& image) const {
  if (bytes.empty() || image.size() < offset + bytes.size()) image.resize(offset + bytes.size());
  image.replace(offset, bytes.size(), bytes);
}

FaultyDisk::FaultyDisk(unsigned seed) : vfs_(*sqlite3_vfs_find(nullptr)), random_(seed) {
  vfs_.zName = kName;
  vfs_.pAppData = this;
  vfs_.szOsFile = sizeof(Handle);
  vfs_.xOpen = [](sqlite3_vfs* vfs, const char* name, sqlite3_file* base, int flags, int* granted) {
    FaultyDisk& disk = disk_of(vfs);
    Handle::of(base) = {{&disk.methods_}, &disk, &disk.files_[name], 1};
    if (granted != nullptr) *granted = flags;
    return SQLITE_OK;
  };
  vfs_.xDelete = [](sqlite3_vfs* vfs, const char* name, int) {
    if (!disk_of(vfs).spend_operation()) return SQLITE_IOERR_DELETE;
    disk_of(vfs).files_.erase(name);
    return SQLITE_OK;
  };
  vfs_.xAccess = [](sqlite3_vfs* vfs, const char* name, int, int* exists) {
    const auto found = disk_of(vfs).files_.find(name);
    *exists = found != disk_of(vfs).files_.end() && !found->second.current.empty();
    return SQLITE_OK;
  };
  sqlite3_vfs_register(&vfs_, 0);
}

FaultyDisk::~FaultyDisk() { sqlite3_vfs_unregister(&vfs_); }

sqlite3_io_methods FaultyDisk::methods() {
  return {
      .iVersion = 1,
      .xClose = [](sqlite3_file*) { return SQLITE_OK; },
      .xRead =
          [](sqlite3_file* base, void* out, int amount, sqlite3_int64 offset) {
            const std::string& image = Handle::of(base).file->current;
            const auto size = static_cast<std::size_t>(amount);
            const std::size_t start = std::min(static_cast<std::size_t>(offset), image.size());
            const std::size_t got = image.copy(static_cast<char*>(out), size, start);
            std::fill_n(static_cast<char*>(out) + got, size - got, '\0');
            return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
          },
      .xWrite =
          [](sqlite3_file* base, const void* bytes, int amount, sqlite3_int64 offset) {
            const Handle& handle = Handle::of(base);
            return handle.disk->change(*handle.file, {static_cast<std::size_t>(offset),
                                                      {static_cast<const char*>(bytes),
                                                       static_cast<std::size_t>(amount)}});
          },
      .xTruncate = [](sqlite3_file* base,
                      sqlite3_int64 size) { return Handle::of(base).resize(size); },
      .xSync = [](sqlite3_file* base,
                  int) { return Handle::of(base).disk->sync(*Handle::of(base).file); },
      .xFileSize =
          [](sqlite3_file* base, sqlite3_int64* size) {
            *size = std::ssize(Handle::of(base).file->current);
            return SQLITE_OK;
          },
      .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
      .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
      .xCheckReservedLock =
          [](sqlite3_file*, int* reserved) {
            *reserved = 0;
            return SQLITE_OK;
          },
      .xFileControl =
          [](sqlite3_file* base, int operation, void* argument) {
            Handle& handle = Handle::of(base);
            if (operation == SQLITE_FCNTL_CHUNK_SIZE) {
              handle.chunk = static_cast<std::size_t>(*static_cast<int*>(argument));
              return SQLITE_OK;
            }
            if (operation != SQLITE_FCNTL_SIZE_HINT) return SQLITE_NOTFOUND;
            const sqlite3_int64 size = *static_cast<sqlite3_int64*>(argument);
            return size > std::ssize(handle.file->current) ? handle.resize(size) : SQLITE_OK;
          },
      .xSectorSize = [](sqlite3_file*) { return static_cast<int>(kSector); },
      .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; },
  };
}

bool FaultyDisk::spend_operation() {
  if (!has_power()) return false;
  --operations_left_;
  return true;
}

int FaultyDisk::change(File& file, Change change) {
  if (!spend_operation()) return SQLITE_IOERR_WRITE;
  if (full && change.offset + change.bytes.size() > file.current.size()) return SQLITE_FULL;
  const auto refused = files_.find(unwritable);
  if (refused != files_.end() && &refused->second == &file && !change.bytes.empty()) {
    return SQLITE_FULL;
  }
  bytes_written += change.bytes.size();
  change.apply(file.current);
  file.unsynced.push_back(std::move(change));
  return SQLITE_OK;
}

int FaultyDisk::sync(File& file) {
  if (!spend_operation() || syncs_fail) return SQLITE_IOERR_FSYNC;
  ++syncs;
  if (syncs_lie) return SQLITE_OK;
  for (const Change& change : file.unsynced) change.apply(file.synced);
  file.unsynced.clear();
  return SQLITE_OK;
}

void FaultyDisk::restore_power() {
  operations_left_ = SIZE_MAX;
  for (auto& [name, file] : files_) {
    // The chance that each sector got through, in quarters: from none to all.
    const auto chance = random_() % 5;
    for (const Change& change : file.unsynced) {
      std::size_t done = 0;
      do {
        const std::size_t offset = change.offset + done;
        const Change piece{offset, change.bytes.substr(done, kSector - offset % kSector)};
        if (random_() % 4 < chance) piece.apply(file.synced);
        done += piece.bytes.size();
      } while (done < change.bytes.size());
    }
    file.unsynced.clear();
    file.current = file.synced;
  }
}

}  // namespace holler::sqlite
