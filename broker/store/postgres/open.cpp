#include "broker/store/postgres/open.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <span>
#include <unordered_map>
#include <utility>

#include "broker/store/postgres/history/history_tables.h"
#include "broker/store/postgres/jobs/job_tables.h"
#include "broker/store/postgres/jobs/queue_usage.h"
#include "broker/store/postgres/key_value_table.h"
#include "broker/store/postgres/membership/membership.h"

namespace holler::postgres {
namespace {

// How long after the last large message the connection is replaced by one with small buffers.
constexpr std::chrono::seconds kReplacementDelay{2};

// Owns the parts of the store, and runs their transactions in the sessions that the Membership
// opens.
class PostgresStore final : public store::Store, private store::SharedStore {
 public:
  explicit PostgresStore(const Options& options)
      : options_(options), context_{.warn = options.warn}, membership_(options) {
    connection_.cancel_when([this] { return !membership_.is_member(context_.session_id); });
    adopt_session();
    history_.emplace(context_);
    if (!connection_.is_open()) return;
    while (jobs_.release_expired_holds()) commit();
    commit();
  }

  std::vector<store::Namespace> namespaces() override { return catalog_.namespaces(); }
  store::NamespaceId create_namespace(std::string_view name) override {
    return catalog_.create_namespace(name);
  }

  store::JobStore& jobs() override { return jobs_; }
  store::HistoryStore& history() override { return *history_; }
  store::KeyValueStore& retained() override { return retained_; }
  store::KeyValueStore& sessions() override { return sessions_; }
  store::SharedStore* sharing() override { return this; }

  bool commit() override {
    ids_.flush();
    retained_.flush();
    sessions_.flush();
    // It checks the epoch, so it must be the last statement: by then the transaction's table locks
    // keep the store from being emptied or dropped before the commit.
    if (connection_.in_transaction()) {
      mark_commit(connection_, context_.epoch, {membership_.writer(), ++commit_number_},
                  context_.must_await_standbys);
    }
    const bool wrote = connection_.commit();
    history_->committed();
    if (wrote) membership_.set_last_commit(commit_number_);
    membership_.set_newest_seq(history_->newest_known());
    membership_.announce(context_.notifications);
    end_transaction();
    // The next poll() acknowledges a new version of the catalog, so ask for one.
    const std::int64_t version = context_.catalog_version;
    if (std::exchange(committed_catalog_version_, version) != version && wake_) wake_();
    return wrote;
  }

  void rollback() override {
    connection_.rollback();
    history_->rolled_back();
    context_.catalog_version = committed_catalog_version_;
    end_transaction();
  }

  bool has_room(std::size_t bytes) override {
    if (options_.max_bytes == 0) return true;
    const std::size_t buffered = retained_.buffered_bytes() + sessions_.buffered_bytes();
    return bytes_used() + buffered + bytes < options_.max_bytes;
  }

  std::size_t bytes_used() override { return counts_.bytes_used() + history_->bytes_used(); }

  std::uint64_t bytes_in(store::NamespaceId namespace_id) override {
    return counts_.bytes_in(namespace_id);
  }

  bool tidy(core::Time now) override {
    bool has_more = jobs_.tidy(now);
    has_more |= ids_.tidy(now);
    has_more |= usage_.tidy();
    has_more |= retained_.tidy(now);
    has_more |= sessions_.tidy(now);
    return history_->tidy(now) || has_more;
  }

  std::unique_ptr<store::Backup> start_backup(
      const std::optional<std::string>& /*only_namespace*/) override {
    fail("this broker's store is in PostgreSQL; back it up with pg_dump --schema=holler");
  }

  std::uint64_t damaged_count() override {
    return connection_.query("SELECT count(*) FROM damaged").amount();
  }

 private:
  // The SharedStore.

  void listen(std::function<void()> wake) override {
    wake_ = wake;
    membership_.listen(std::move(wake));
  }

  Changes poll(core::Time now) override {
    if (!connection_.is_open()) {
      adopt_session();
    } else if (!membership_.is_member(context_.session_id)) {
      leave();
    }
    Membership::Report report = membership_.take_report();
    Changes& changes = report.changes;
    if (!connection_.is_open()) {
      return {.disconnect_reason =
                  changes.disconnect_reason.value_or("the session with PostgreSQL has ended")};
    }
    changes.disconnect_reason.reset();
    membership_.acknowledge(context_.catalog_version);
    changes.catalog = context_.catalog_version < std::max<std::int64_t>(report.catalog_version, 1);
    replace_connection();
    connection_.set_time(now);
    return std::move(changes);
  }

  void leave() override {
    connection_.close();
    membership_.leave(context_.session_id);
    if (wake_) wake_();  // The next session may be ready.
  }

  void lock_exclusive() override { connection_.lock_exclusive(); }

  bool lock_catalog() override {
    // While this transaction has the lock, nobody else can change the catalog.
    if (std::exchange(is_catalog_locked_, true)) return false;
    connection_.lock_exclusive();
    check_epoch(connection_, context_.epoch);
    const std::int64_t version = connection_.query("SELECT version FROM catalog_version").number();
    const bool has_changed = std::exchange(context_.catalog_version, version) != version;
    // Then the standbys have every catalog that is in effect, so a repeated declaration need not
    // wait.
    context_.must_await_standbys |= has_changed;
    return has_changed;
  }

  std::int64_t catalog_version() const override { return context_.catalog_version; }
  std::optional<store::CatalogDiff> catalog_changes(std::int64_t since) override {
    return catalog_.changes_since(since);
  }
  bool all_applied(std::int64_t version) const override {
    return membership_.applied_by_all() >= version;
  }
  void expect_ids(std::vector<std::string> ids, store::NamespaceId namespace_id) override {
    ids_.expect(std::move(ids), namespace_id);
  }

  void report_usage(std::span<const OwnUsage> queues) override { usage_.report(queues); }
  Usage usage(store::QueueId queue) override { return usage_.usage(queue); }
  std::uint64_t bytes_held_by_others(store::QueueId queue) override {
    return usage_.bytes_held_by_others(queue);
  }
  std::unordered_map<store::QueueId, std::size_t> other_consumers() override {
    return usage_.other_consumers();
  }

  void adopt_session() {
    std::optional<Membership::Session> session = membership_.take_session();
    if (!session) return;
    connection_.adopt(std::move(session->connection));
    context_.session_id = session->session_id;
    context_.epoch = session->epoch;
    context_.catalog_version = committed_catalog_version_ = 0;
  }

  // Frees the memory that large messages have taken in libpq and in the server's process. The
  // session, with the jobs that it holds, moves to a new connection between two transactions.
  void replace_connection() {
    const auto now = std::chrono::steady_clock::now();
    if (!replacement_.valid()) {
      const auto last = connection_.last_large_transfer();
      if (!last || now < std::max(*last, last_replacement_) + kReplacementDelay) return;
      last_replacement_ = now;
      replacement_session_ = context_.session_id;
      replacement_ =
          std::async(std::launch::async, [url = options_.url] { return Connection({.url = url}); });
    }
    if (connection_.in_transaction() ||
        replacement_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      return;
    }
    Connection replacement;
    try {
      replacement = replacement_.get();
    } catch (const store::StoreError&) {
      return;  // The server may have no connection to spare. The old one serves meanwhile.
    }
    if (replacement_session_ != context_.session_id) return;
    connection_.adopt(std::move(replacement));
    membership_.set_backend(connection_.backend());
    Leases::move(connection_, context_.session_id);
  }

  void end_transaction() {
    is_catalog_locked_ = context_.must_await_standbys = false;
    context_.notifications = {};
    ids_.end_transaction();
    counts_.clear_cache();
    retained_.discard_buffered();
    sessions_.discard_buffered();
  }

  const Options options_;
  StoreContext context_;
  Connection& connection_ = context_.connection;
  CatalogTables catalog_{context_};
  QueueCounts counts_{connection_};
  PublishIds ids_{context_};
  QueueUsage usage_{context_};
  JobTables jobs_{context_, catalog_, counts_, ids_};
  KeyValueTable retained_{KeyValueTable::kRetained, context_, counts_};
  KeyValueTable sessions_{KeyValueTable::kSessions, context_, counts_};
  std::optional<HistoryTables> history_;  // Made once there is a session to read its position in.

  Membership membership_;
  std::function<void()> wake_;
  std::int64_t committed_catalog_version_ = 0;
  std::int64_t commit_number_ = 0;  // It counts failed commits too, as some of them are stored.
  bool is_catalog_locked_ = false;

  std::future<Connection> replacement_;
  std::int64_t replacement_session_ = 0;  // The session that it is meant for.
  std::chrono::steady_clock::time_point last_replacement_;
};

}  // namespace

std::unique_ptr<store::Store> open(const Options& options) {
  return std::make_unique<PostgresStore>(options);
}

}  // namespace holler::postgres
