#include "broker/store/sqlite/loss.h"

#include <algorithm>

#include "broker/core/text.h"
#include "broker/queue/store.h"
#include "broker/store/sqlite/format.h"
#include "broker/store/sqlite/raw_file.h"
#include "broker/store/sqlite/wal.h"

namespace holler::sqlite {
namespace {

namespace fs = std::filesystem;

// Checkpoints take the main file from the commit before the log's first to any commit in the log.
bool fits(const RawFile& main, const wal::Summary& log) {
  if (log.stamps.empty() || log.stamps.front().commit == 0) return true;
  const auto stamp = stamp_in_page(main.read(log.stamp_offset, log.page_size));
  return stamp &&
         (log.stamps.front().follows(*stamp) || std::ranges::count(log.stamps, *stamp) > 0);
}

}  // namespace

std::optional<Loss> find_loss_in_files(const fs::path& file, const std::string& vfs,
                                       const StateFile& state) {
  if (state.stamp() == StateFile::kMaking) return std::nullopt;
  const bool has_log = RawFile::has_bytes(log_of(file), vfs);
  if (!RawFile::has_bytes(file, vfs)) {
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
  const bool is_foreign = !fits(RawFile(file, vfs, RawFile::Access::kRead), summary);
  if (summary.is_damaged) return Loss{"has a damaged log, holler.db-wal", is_foreign};
  if (!is_foreign) return std::nullopt;
  return Loss{"does not match its log, holler.db-wal: one of them was replaced or is damaged",
              is_foreign};
}

std::optional<Loss> find_lost_commits(Database& database, const StateFile& state) {
  const std::optional<Stamp>& confirmed = state.stamp();
  // Only an operator puts a backup there, and readers are told of that as a gap.
  if (!confirmed || confirmed == StateFile::kMaking || is_backup(database)) return std::nullopt;
  const std::optional<Stamp> found = read_stamp(database);
  if (found && found->includes(*confirmed)) return std::nullopt;
  return Loss{
      "lacks commits that were confirmed: its log, holler.db-wal, is damaged or missing, or it was "
      "replaced by an older copy or another store"};
}

void refuse_loss(const fs::path& file, const Loss& loss) {
  throw queue::StoreError(queue::StoreError::Kind::kUndone,
                          "the store " + core::quote(file.string()) + " " + loss.fault +
                              "; put the right files back, restore a backup into an empty "
                              "directory, or go on with what is left: hollerd accept-loss --data " +
                              core::quote(file.parent_path().string()));
}

}  // namespace holler::sqlite
