#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/store/export_target.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/commit_guard.h"
#include "broker/store/sqlite/files/directory.h"
#include "broker/store/sqlite/files/space.h"
#include "broker/store/sqlite/files/state_file.h"
#include "broker/store/sqlite/history/history_tables.h"
#include "broker/store/sqlite/jobs/job_tables.h"
#include "broker/store/sqlite/jobs/publish_ids.h"
#include "broker/store/sqlite/key_value_table.h"
#include "broker/store/sqlite/namespace_sizes.h"
#include "broker/store/sqlite/quarantine.h"
#include "broker/store/store.h"

namespace holler::sqlite {

// The Store on a SQLite database, on disk or in memory. It owns the database and the classes for
// its tables, and runs their transaction. The functions in open.h make one.
class SqliteStore final : public store::Store {
 public:
  using Warn = std::function<void(std::string_view)>;

  // What a store on disk has besides its database.
  struct Disk {
    std::unique_ptr<Directory> directory;
    StateFile state;
    Space::Limits limits;
    bool jump_seq = true;
    bool has_lost = false;  // It has lost commits, and the operator has accepted that.
  };
  // In memory, publish ids have a second database, so that they have a limit of their own. Backups
  // leave that one out.
  struct IdDatabase {
    IdDatabase(Database opened, std::size_t max_bytes)
        : database(std::move(opened)), space(database, {.most = max_bytes}, nullptr) {}

    Database database;
    Space space;
  };

  // The databases must have the current format.
  SqliteStore(Database database, Disk disk, const Warn& warn);
  SqliteStore(Database database, std::size_t max_bytes, std::unique_ptr<IdDatabase> id_database);
  SqliteStore(const SqliteStore&) = delete;
  SqliteStore& operator=(const SqliteStore&) = delete;
  ~SqliteStore() override;

  // For a store on disk. It is tidied first, as a broker would, and keeps all that it holds.
  void export_to(store::ExportTarget& sink, core::Time now);

  std::vector<store::Namespace> namespaces() override;
  store::NamespaceId create_namespace(std::string_view name) override;

  store::JobStore& jobs() override { return jobs_; }
  store::HistoryStore& history() override { return history_; }
  store::KeyValueStore& retained() override { return retained_; }
  store::KeyValueStore& sessions() override { return sessions_; }

  bool commit() override;
  void rollback() override;
  bool has_room(std::size_t bytes) override { return space_.has_room(bytes); }
  std::size_t bytes_used() override { return space_.used_now(); }
  std::uint64_t bytes_in(store::NamespaceId namespace_id) override;
  bool has_room_for_id() override;
  std::size_t id_bytes() const override { return id_database_ ? id_database_->space.used() : 0; }
  bool tidy(core::Time now) override;
  std::unique_ptr<store::Backup> start_backup(
      const std::optional<std::string>& only_namespace) override;
  std::uint64_t damaged_count() override { return quarantine_.count(); }

 private:
  void commit_transaction();

  std::unique_ptr<Directory> directory_;  // Null in memory.
  Database database_;
  std::unique_ptr<CommitGuard> guard_;       // Null in memory.
  std::unique_ptr<IdDatabase> id_database_;  // Null on disk.
  Quarantine quarantine_;
  Space space_;
  NamespaceSizes sizes_;
  PublishIds ids_{id_database_ ? id_database_->database : database_, sizes_};
  JobTables jobs_{database_, quarantine_, ids_, sizes_};
  HistoryTables history_{database_, quarantine_, sizes_};
  KeyValueTable retained_{database_, quarantine_, "retained"};
  KeyValueTable sessions_{database_, quarantine_, "sessions"};
};

}  // namespace holler::sqlite
