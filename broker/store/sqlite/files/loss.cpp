#include "broker/store/sqlite/files/loss.h"

#include <algorithm>

#include "broker/core/text/text.h"
#include "broker/store/sqlite/files/raw_file.h"
#include "broker/store/sqlite/files/wal.h"
#include "broker/store/sqlite/format.h"
#include "broker/store/sqlite/row_checksums.h"
#include "broker/store/store.h"

namespace holler::sqlite {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kFormatOffset = 60;  // Of user_version, in SQLite's header.

bool is_whole_with_log(const fs::path& file, const std::string& vfs) {
  try {
    Database database(file.string(), std::make_unique<CoalescingVfs>(vfs));
    database.keep_log_at_close(true);
    database.execute("PRAGMA locking_mode = EXCLUSIVE");
    define_row_checksum(database);
    return database.passes_integrity_check();
  } catch (const store::StoreError&) {
    return false;
  }
}

// A new log has no header, and an orderly close erases it.
bool has_log_header(const fs::path& file, const std::string& vfs) {
  if (!RawFile::has_bytes(log_of(file), vfs)) return false;
  const RawFile log(log_of(file), vfs, RawFile::Access::kRead);
  return log.read(0, wal::kHeaderSize).find_first_not_of('\0') != std::string::npos;
}

// Checkpoints take the main file from the commit before the log's first to any commit in the log.
bool fits(const fs::path& file, const std::string& vfs, const wal::Summary& log) {
  if (log.stamps.empty() || log.stamps.front().commit == 0) return true;
  const RawFile main(file, vfs, RawFile::Access::kRead);
  if (const auto stamp = stamp_in_page(main.read(log.stamp_offset, log.page_size))) {
    return log.stamps.front().follows(*stamp) || std::ranges::count(log.stamps, *stamp) > 0;
  }
  // A checkpoint may have torn that page, which the log still has. Format 1 never had it.
  return big_endian(main.read(kFormatOffset, 4)) != 1 && is_whole_with_log(file, vfs);
}

}  // namespace

std::optional<Loss> find_loss_in_files(const fs::path& file, const std::string& vfs,
                                       const StateFile& state) {
  const bool has_log = RawFile::has_bytes(log_of(file), vfs);
  if (!RawFile::has_bytes(file, vfs)) {
    if (state.stamp() == StateFile::kBeingCreated && !has_log) return std::nullopt;
    std::error_code error;
    const bool is_there = fs::exists(fs::symlink_status(file, error));
    if (!is_there && !has_log && !state.stamp() && !state.is_damaged()) return std::nullopt;
    return Loss{fs::exists(file, error) ? "is damaged: it has been emptied"
                                        : "is missing: it has been removed, and only its log or "
                                          "its state is left",
                /*is_log_foreign=*/true};
  }
  if (!has_log) return std::nullopt;

  const RawFile log(log_of(file), vfs, RawFile::Access::kRead);
  const wal::Summary summary = wal::scan(
      log.size(), [&](std::size_t offset, std::size_t count) { return log.read(offset, count); });
  const bool is_foreign = !fits(file, vfs, summary);
  if (summary.is_damaged) return Loss{"has a damaged log, holler.db-wal", is_foreign};
  if (!is_foreign) return std::nullopt;
  return Loss{"does not match its log, holler.db-wal: one of them was replaced or is damaged",
              is_foreign};
}

std::optional<Loss> find_lost_commits(Database& database, const fs::path& file,
                                      const std::string& vfs, const StateFile& state) {
  const std::optional<Stamp>& confirmed = state.stamp();
  // Only an operator puts a backup there, and readers are told of that as a gap.
  if (confirmed == StateFile::kBeingCreated || is_backup(database)) return std::nullopt;
  if (!confirmed) {
    if (!is_in_use(database) || has_log_header(file, vfs)) return std::nullopt;
    return Loss{
        "may lack commits that were confirmed: its broker was running or killed, and its "
        "log, holler.db-wal, is missing"};
  }
  const std::optional<Stamp> found = read_stamp(database);
  if (found && found->includes(*confirmed)) return std::nullopt;
  return Loss{
      "lacks commits that were confirmed: its log, holler.db-wal, is damaged or missing, or it was "
      "replaced by an older copy or another store"};
}

void refuse_loss(const fs::path& file, const Loss& loss) {
  throw store::StoreError(store::StoreError::Kind::kUndone,
                          "the store " + core::quote(file.string()) + " " + loss.fault +
                              "; put the right files back, restore a backup into an empty "
                              "directory, or go on with what is left: hollerd accept-loss --data " +
                              core::quote(file.parent_path().string()));
}

}  // namespace holler::sqlite
