#include "broker/store/postgres/open.h"

#include "broker/store/postgres/history/history_tables.h"
#include "broker/store/postgres/jobs/job_tables.h"
#include "broker/store/postgres/membership/shared_session.h"

namespace holler::postgres {
namespace {

class PostgresStore final : public store::Store {
 public:
  explicit PostgresStore(const Options& options)
      : max_bytes_(options.max_bytes),
        jobs_(session_, options.warn),
        shared_(options, session_, jobs_),
        history_(session_, options.warn) {
    if (!session_.connection.is_open()) return;
    while (jobs_.release_expired_holds()) commit();
    commit();
  }

  store::JobStore& jobs() override { return jobs_; }
  store::HistoryStore& history() override { return history_; }
  store::SharedStore* sharing() override { return &shared_; }

  bool commit() override {
    jobs_.before_commit();
    shared_.before_commit();
    const bool wrote = session_.connection.commit();
    jobs_.end_transaction();
    history_.committed();
    shared_.committed(history_.newest_known(), wrote);
    return wrote;
  }

  void rollback() override {
    session_.connection.rollback();
    jobs_.end_transaction();
    history_.rolled_back();
    shared_.rolled_back();
  }

  bool has_room(std::size_t bytes) override {
    return max_bytes_ == 0 || jobs_.bytes_used() + history_.bytes_used() + bytes < max_bytes_;
  }

  bool tidy(core::Time now) override {
    const bool more_jobs = jobs_.tidy(now);
    return history_.tidy(now) || more_jobs;
  }

  std::unique_ptr<store::Backup> start_backup() override {
    throw store::StoreError(store::StoreError::Kind::kUndone,
                            "this broker's store is in PostgreSQL; back it up with "
                            "pg_dump --schema=holler");
  }

  std::uint64_t damaged_count() override {
    return static_cast<std::uint64_t>(
        session_.connection.query("SELECT count(*) FROM damaged").number());
  }

 private:
  const std::size_t max_bytes_;
  Session session_;
  JobTables jobs_;
  SharedSession shared_;
  HistoryTables history_;
};

}  // namespace

std::unique_ptr<store::Store> open(const Options& options) {
  return std::make_unique<PostgresStore>(options);
}

}  // namespace holler::postgres
