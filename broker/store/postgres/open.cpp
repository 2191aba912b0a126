#include "broker/store/postgres/open.h"

#include "broker/store/postgres/history/history_tables.h"
#include "broker/store/postgres/jobs/job_tables.h"
#include "broker/store/postgres/key_value_table.h"
#include "broker/store/postgres/membership/postgres_shared_store.h"

namespace holler::postgres {
namespace {

// Owns the parts of the store, and runs their transactions.
class PostgresStore final : public store::Store {
 public:
  explicit PostgresStore(const Options& options)
      : max_bytes_(options.max_bytes),
        context_{.warn = options.warn},
        shared_(options, context_, catalog_, ids_) {
    if (!context_.connection.is_open()) return;
    while (jobs_.release_expired_holds()) commit();
    commit();
  }

  std::vector<store::Namespace> namespaces() override { return catalog_.namespaces(); }
  store::NamespaceId create_namespace(std::string_view name) override {
    return catalog_.create_namespace(name);
  }

  store::JobStore& jobs() override { return jobs_; }
  store::HistoryStore& history() override { return history_; }
  store::KeyValueStore& retained() override { return retained_; }
  store::KeyValueStore& sessions() override { return sessions_; }
  store::SharedStore* sharing() override { return &shared_; }

  bool commit() override {
    ids_.flush();
    retained_.flush();
    sessions_.flush();
    shared_.before_commit();
    const bool wrote = context_.connection.commit();
    end_transaction();
    history_.committed();
    shared_.committed(history_.newest_known(), wrote);
    return wrote;
  }

  void rollback() override {
    context_.connection.rollback();
    end_transaction();
    history_.rolled_back();
    shared_.rolled_back();
  }

  bool has_room(std::size_t bytes) override {
    if (max_bytes_ == 0) return true;
    const std::size_t buffered = retained_.buffered_bytes() + sessions_.buffered_bytes();
    return counts_.bytes_used() + history_.bytes_used() + buffered + bytes < max_bytes_;
  }

  bool tidy(core::Time now) override {
    bool has_more = jobs_.tidy(now);
    has_more |= ids_.tidy(now);
    has_more |= retained_.tidy(now);
    has_more |= sessions_.tidy(now);
    return history_.tidy(now) || has_more;
  }

  std::unique_ptr<store::Backup> start_backup() override {
    throw store::StoreError(store::StoreError::Kind::kUndone,
                            "this broker's store is in PostgreSQL; back it up with "
                            "pg_dump --schema=holler");
  }

  std::uint64_t damaged_count() override {
    return static_cast<std::uint64_t>(
        context_.connection.query("SELECT count(*) FROM damaged").number());
  }

 private:
  void end_transaction() {
    ids_.end_transaction();
    counts_.clear_cache();
    retained_.discard_buffered();
    sessions_.discard_buffered();
  }

  const std::size_t max_bytes_;
  StoreContext context_;
  CatalogTables catalog_{context_};
  QueueCounts counts_{context_.connection};
  PublishIds ids_{context_};
  JobTables jobs_{context_, catalog_, counts_, ids_};
  KeyValueTable retained_{KeyValueTable::kRetained, context_, counts_};
  KeyValueTable sessions_{KeyValueTable::kSessions, context_, counts_};
  PostgresSharedStore shared_;
  HistoryTables history_{context_};  // Last, as it reads from the session that `shared_` opens.
};

}  // namespace

std::unique_ptr<store::Store> open(const Options& options) {
  return std::make_unique<PostgresStore>(options);
}

}  // namespace holler::postgres
