#include "broker/store/sqlite/files/commit_guard.h"

#include <utility>

#include "broker/store/sqlite/format.h"

namespace holler::sqlite {
namespace {

// With busy queues in memory, this store gets thousands of empty commits a second.
constexpr std::chrono::milliseconds kIdleCheckInterval{1};

}  // namespace

CommitGuard::CommitGuard(Database& database, const std::filesystem::path& file, StateFile state)
    : files_(database, file),
      state_(std::move(state)),
      write_stamp_(database, "UPDATE last_commit SET stamp = ?") {
  const std::optional<Stamp> stamp = read_stamp(database);
  if (!stamp) database.fail(SQLITE_CORRUPT);
  last_ = *stamp;
  sqlite3_randomness(sizeof start_, &start_);
}

void CommitGuard::before_commit() {
  files_.check();
  write_stamp_.run(next().encode());
}

void CommitGuard::after_commit(std::size_t frames_in_log) {
  files_.committed(next(), frames_in_log);
  last_ = next();
  state_.update(last_);
}

void CommitGuard::check_without_commit() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_idle_check_) return;
  files_.check();
  next_idle_check_ = now + kIdleCheckInterval;
}

}  // namespace holler::sqlite
