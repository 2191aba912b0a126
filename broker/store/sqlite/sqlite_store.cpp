#include "broker/store/sqlite/sqlite_store.h"

#include <chrono>
#include <optional>
#include <random>
#include <string>

#include "broker/store/sqlite/files/backup.h"
#include "broker/store/sqlite/format.h"
#include "broker/store/sqlite/open.h"
#include "broker/store/sqlite/row_checksums.h"

namespace holler::sqlite {
namespace {

constexpr std::size_t kRoomForOneId = 512;

// A number above `newest` that no other copy of the store has used. The clock's microseconds are
// one, because no store uses a million numbers a second for long. They stay under 2^53, where
// JavaScript's integers end, until the year 2255.
std::int64_t unused_number(std::int64_t newest) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const std::int64_t clock = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  if (clock > newest) return clock;
  // The clock is behind, or once was ahead. A random jump keeps two starts of one copy apart.
  std::random_device source;
  return newest + std::uniform_int_distribution<std::int64_t>(1LL << 24, 1LL << 32)(source);
}

// Runs work whose failure a rollback would not repair.
void fail_as_unknown(const std::function<void()>& work) {
  try {
    work();
  } catch (const store::StoreError& error) {
    throw store::StoreError(store::StoreError::Kind::kUnknown, error.what());
  }
}

void export_entries(store::KeyValueStore& table, store::NamespaceId namespace_id, core::Time now,
                    const std::function<void(const store::KeyValueStore::Entry&)>& add) {
  for (std::optional<std::string> from = ""; from;) {
    auto page = table.scan(namespace_id, "", *from, {1000, 4 * core::kMiB}, now);
    for (const auto& entry : page.entries) add(entry);
    from = std::move(page.next);
  }
}

}  // namespace

SqliteStore::SqliteStore(Database database, Disk disk, const Warn& warn)
    : directory_(std::move(disk.directory)),
      database_(std::move(database)),
      guard_(std::make_unique<CommitGuard>(database_, directory_->path() / kStoreFile,
                                           std::move(disk.state))),
      quarantine_(database_, warn),
      space_(database_, std::move(disk.limits), &guard_->files()) {
  // This keeps the state file at most one start behind. After an accepted loss it must go on
  // showing the loss until the gap for readers of history is committed.
  if (!disk.has_lost) guard_->save_state();
  const bool is_restored = adopt_backup(database_);
  if (is_restored && warn) {
    warn("the store was restored from a backup; what was stored after that is lost");
  }
  const bool has_lost = is_restored || disk.has_lost;
  // Nothing tells a store from an older copy of itself, so seq jumps at every start.
  if (has_lost || disk.jump_seq) {
    history_.skip_to(unused_number(static_cast<Seq>(history_.newest())), has_lost);
  }
  add_missing_checksums(database_);
  set_in_use(database_, true);
  jobs_.end_holds();
  jobs_.load();
  if (has_lost) jobs_.skip_ids_to(unused_number(jobs_.mark()));
  commit();  // Or a rollback would bring the holds back.
  guard_->save_state();
  space_.checkpoint();  // So that the main file alone says that it is in use.
}

SqliteStore::SqliteStore(Database database, std::size_t max_bytes,
                         std::unique_ptr<IdDatabase> id_database)
    : database_(std::move(database)),
      id_database_(std::move(id_database)),
      quarantine_(database_, nullptr),
      space_(database_, {.most = max_bytes}, nullptr) {
  jobs_.load();
  // An id from before a restart, or from another broker, must not name some other job here.
  std::random_device source;
  jobs_.skip_ids_to(std::uniform_int_distribution<std::int64_t>(1LL << 32, 1LL << 47)(source));
  commit();
}

SqliteStore::~SqliteStore() {
  if (!guard_) return;
  try {
    database_.rollback();
    guard_->files().check_contents();
    space_.checkpoint();  // If the log has been deleted, the commit will fail.
    set_in_use(database_, false);
    commit_transaction();
    space_.retire_log();
    guard_->save_state();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The log stays as it is, and the next start reads it.
  }
}

std::vector<store::Namespace> SqliteStore::namespaces() {
  std::vector<store::Namespace> all;
  database_.for_each("SELECT id, name FROM namespaces ORDER BY id", [&](const Rows& row) {
    all.push_back({row.number(0), std::string(row.bytes(1))});
  });
  return all;
}

store::NamespaceId SqliteStore::create_namespace(std::string_view name) {
  if (const auto id =
          Statement(database_, "SELECT id FROM namespaces WHERE name = ?").number(name)) {
    return *id;
  }
  Statement(database_, "INSERT INTO namespaces (name) VALUES (?)").run(name);
  const store::NamespaceId id = database_.last_rowid();
  Statement(database_, set_checksum_sql("namespaces", "id = ?")).run(id);
  return id;
}

bool SqliteStore::commit() {
  jobs_.before_commit();
  ids_.save_batch();
  const bool has_changes = database_.in_transaction();
  if (has_changes) {
    commit_transaction();
  } else {
    database_.commit();  // It throws if the disk has failed.
    if (guard_) guard_->check_without_commit();
  }
  sizes_.committed();
  if (!id_database_ || !id_database_->database.in_transaction()) return has_changes;
  fail_as_unknown([this] {
    id_database_->database.commit();
    id_database_->space.after_commit();
  });
  return true;
}

void SqliteStore::commit_transaction() {
  if (guard_) guard_->before_commit();
  space_.before_commit();
  database_.commit();
  fail_as_unknown([this] {
    if (guard_) guard_->after_commit(space_.frames_in_log());
    space_.after_commit();
  });
}

void SqliteStore::rollback() {
  fail_as_unknown([this] {
    ids_.discard_batch();
    sizes_.roll_back();
    if (id_database_) {
      id_database_->database.rollback();
      id_database_->space.checkpoint();
    }
    database_.rollback();
    if (guard_) guard_->files().check_contents();
    // If the log has been deleted, this saves what it holds before the store is given up.
    space_.checkpoint();
    if (guard_) guard_->files().check();
    history_.reload();
    jobs_.load();
  });
}

std::uint64_t SqliteStore::bytes_in(store::NamespaceId namespace_id) {
  if (!sizes_.is_counted(namespace_id)) {
    sizes_.start_counting(namespace_id, jobs_.measure(namespace_id) + ids_.measure(namespace_id) +
                                            history_.measure(namespace_id));
  }
  return sizes_.of(namespace_id);
}

bool SqliteStore::has_room_for_id() {
  return !id_database_ || id_database_->space.has_room(kRoomForOneId);
}

bool SqliteStore::tidy(core::Time now) {
  if (guard_) guard_->files().check();
  if (guard_ && !guard_->has_state()) guard_->save_state();
  bool more = jobs_.tidy(now);
  more |= ids_.tidy(now);
  more |= history_.tidy(now);
  more |= retained_.tidy(now);
  more |= sessions_.tidy(now);
  more |= space_.tidy();
  if (id_database_) more |= id_database_->space.tidy();
  return more;
}

std::unique_ptr<store::Backup> SqliteStore::start_backup(
    const std::optional<std::string>& only_namespace) {
  if (!directory_) return back_up_memory(database_, only_namespace);
  return back_up_file(database_, space_, directory_->path(), only_namespace);
}

void SqliteStore::export_to(store::ExportTarget& sink, core::Time now) {
  // After this, each topic's row says what its rules have dropped.
  for (bool more = true; more; commit()) more = tidy(now);

  const std::vector<store::Namespace> all_namespaces = namespaces();
  for (const store::Namespace& each : all_namespaces) {
    if (each.id != store::kDefaultNamespace) sink.add_namespace(each);
  }
  const std::vector<store::QueueRecord> queues = jobs_.queues();
  for (const store::QueueRecord& queue : queues) sink.add_queue(queue);
  for (const store::Definition& each : jobs_.definitions()) sink.add_definition(each);
  for (const store::QueueRecord& queue : queues) jobs_.export_jobs(queue, sink);
  sink.set_next_lasting_id(jobs_.mark());
  database_.for_each("SELECT namespace, id, until FROM publish_ids", [&](const Rows& row) {
    sink.add_publish_id(row.number(0), row.bytes(1), row.time(2));
  });
  for (const store::Namespace& each : all_namespaces) {
    export_entries(retained_, each.id, now,
                   [&](const auto& entry) { sink.add_retained(each.id, entry); });
  }
  for (const store::Namespace& each : all_namespaces) {
    export_entries(sessions_, each.id, now,
                   [&](const auto& entry) { sink.add_session(each.id, entry); });
  }
  history_.export_to(sink);
  database_.for_each("SELECT origin, record FROM damaged ORDER BY id",
                     [&](const Rows& row) { sink.add_damaged(row.bytes(0), row.bytes(1)); });
}

}  // namespace holler::sqlite
