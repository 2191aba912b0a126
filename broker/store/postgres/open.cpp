#include "broker/store/postgres/open.h"

#include <algorithm>
#include <future>
#include <utility>

#include "broker/store/postgres/history_tables.h"
#include "broker/store/postgres/job_tables.h"
#include "broker/store/postgres/membership.h"

namespace holler::postgres {
namespace {

// How long after the last large message the connection is exchanged for one with small buffers.
constexpr std::chrono::seconds kRenewalDelay{2};

// The SharedStore of a session, and the life of that session.
class Fellowship final : public store::SharedStore {
 public:
  Fellowship(const Options& options, Session& session, JobTables& jobs)
      : url_(options.url), session_(session), jobs_(jobs), membership_(options) {
    session_.connection.give_up_when([this] { return !membership_.is_member(session_.broker); });
    adopt_session();
  }

  void listen(std::function<void()> wake) override {
    wake_ = wake;
    membership_.listen(std::move(wake));
  }

  News check_in(core::Time now) override {
    Connection& connection = session_.connection;
    if (!connection.is_open()) {
      adopt_session();
    } else if (!membership_.is_member(session_.broker)) {
      leave();
    }
    Membership::Report report = membership_.take_report();
    News& news = report.news;
    if (!connection.is_open()) {
      return {.absence = news.absence.value_or("the session with PostgreSQL has ended")};
    }
    news.absence.reset();
    membership_.acknowledge(session_.catalog_version);
    news.catalog = session_.catalog_version < std::max<std::int64_t>(report.catalog_version, 1);
    renew_connection();
    connection.set_time(now);
    return std::move(news);
  }

  void leave() override {
    session_.connection.close();
    membership_.leave(session_.broker);
    if (wake_) wake_();  // The next session may be ready.
  }

  void take_turn() override { session_.connection.take_turn(); }

  bool lock_catalog() override {
    // Nobody else has changed it since.
    if (std::exchange(is_catalog_locked_, true)) return false;
    take_turn();
    check_epoch(session_.connection, session_.epoch);
    const std::int64_t version =
        session_.connection.query("SELECT version FROM catalog_version").number();
    const bool has_changed = std::exchange(session_.catalog_version, version) != version;
    // So the standbys have any catalog that is in effect, and a repeated declaration need not wait.
    session_.confirms_what_it_read |= has_changed;
    return has_changed;
  }

  std::int64_t catalog_version() const override { return session_.catalog_version; }
  bool all_know(std::int64_t version) const override {
    return membership_.known_to_all() >= version;
  }
  void expect_ids(std::vector<std::string> ids) override { jobs_.expect_ids(std::move(ids)); }

  // Last, when the locks on its tables keep them from being emptied or dropped before the commit.
  void before_commit() {
    if (!session_.connection.in_transaction()) return;
    mark_commit(session_.connection, session_.epoch, {membership_.writer(), ++commit_number_},
                session_.confirms_what_it_read);
  }

  void committed(Seq newest_known, bool wrote) {
    if (wrote) membership_.note_commit(commit_number_);
    is_catalog_locked_ = session_.confirms_what_it_read = false;
    membership_.note_newest_seq(newest_known);
    membership_.announce(std::exchange(session_.tidings, {}));
    // So that it is acknowledged as soon as the shards have it.
    if (std::exchange(committed_version_, session_.catalog_version) != session_.catalog_version &&
        wake_) {
      wake_();
    }
  }

  void rolled_back() {
    is_catalog_locked_ = session_.confirms_what_it_read = false;
    session_.tidings = {};
    session_.catalog_version = committed_version_;
  }

 private:
  void adopt_session() {
    std::optional<Membership::Joined> joined = membership_.take_session();
    if (!joined) return;
    session_.connection.adopt(std::move(joined->connection));
    session_.broker = joined->broker;
    session_.epoch = joined->epoch;
    session_.catalog_version = committed_version_ = 0;
  }

  // Gives back the memory that large messages have taken in libpq and in the server's process. The
  // session, and so the jobs that it holds, move to a new connection between two transactions.
  void renew_connection() {
    Connection& connection = session_.connection;
    const auto now = std::chrono::steady_clock::now();
    if (!renewal_.valid()) {
      const auto last = connection.last_large_transfer();
      if (!last || now < std::max(*last, last_renewal_) + kRenewalDelay) return;
      last_renewal_ = now;
      renewed_broker_ = session_.broker;
      renewal_ = std::async(std::launch::async, [url = url_] { return Connection({.url = url}); });
    }
    if (connection.in_transaction() ||
        renewal_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      return;
    }
    Connection renewed;
    try {
      renewed = renewal_.get();
    } catch (const store::StoreError&) {
      return;  // The server may have no connection to spare. The old one serves meanwhile.
    }
    if (renewed_broker_ != session_.broker) return;
    connection.adopt(std::move(renewed));
    membership_.note_backend(connection.backend());
    Leases::move(connection, session_.broker);
  }

  const std::string url_;
  Session& session_;
  JobTables& jobs_;
  Membership membership_;
  std::function<void()> wake_;
  std::int64_t committed_version_ = 0;
  std::int64_t commit_number_ = 0;  // It counts those that fail too, as some of them are stored.
  bool is_catalog_locked_ = false;
  std::future<Connection> renewal_;
  std::int64_t renewed_broker_ = 0;
  std::chrono::steady_clock::time_point last_renewal_;
};

class PostgresStore final : public store::Store {
 public:
  explicit PostgresStore(const Options& options)
      : max_bytes_(options.max_bytes),
        jobs_(session_, options.warn),
        fellowship_(options, session_, jobs_),
        history_(session_, options.warn) {
    if (!session_.connection.is_open()) return;
    while (jobs_.end_lapsed_holds()) commit();
    commit();
  }

  store::JobStore& jobs() override { return jobs_; }
  store::HistoryStore& history() override { return history_; }
  store::SharedStore* sharing() override { return &fellowship_; }

  bool commit() override {
    jobs_.before_commit();
    fellowship_.before_commit();
    const bool wrote = session_.connection.commit();
    jobs_.end_transaction();
    history_.committed();
    fellowship_.committed(history_.newest_known(), wrote);
    return wrote;
  }

  void rollback() override {
    session_.connection.rollback();
    jobs_.end_transaction();
    history_.rolled_back();
    fellowship_.rolled_back();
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
  Fellowship fellowship_;
  HistoryTables history_;
};

}  // namespace

std::unique_ptr<store::Store> open(const Options& options) {
  return std::make_unique<PostgresStore>(options);
}

}  // namespace holler::postgres
