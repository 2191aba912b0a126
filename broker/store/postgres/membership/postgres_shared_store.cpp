#include "broker/store/postgres/membership/postgres_shared_store.h"

#include <algorithm>
#include <utility>

namespace holler::postgres {
namespace {

// How long after the last large message the connection is replaced by one with small buffers.
constexpr std::chrono::seconds kRenewalDelay{2};

}  // namespace

PostgresSharedStore::PostgresSharedStore(const Options& options, StoreContext& session,
                                         CatalogTables& catalog, PublishIds& ids)
    : url_(options.url), context_(session), catalog_(catalog), ids_(ids), membership_(options) {
  context_.connection.cancel_when([this] { return !membership_.is_member(context_.broker); });
  adopt_session();
}

void PostgresSharedStore::listen(std::function<void()> wake) {
  wake_ = wake;
  membership_.listen(std::move(wake));
}

PostgresSharedStore::Changes PostgresSharedStore::poll(core::Time now) {
  Connection& connection = context_.connection;
  if (!connection.is_open()) {
    adopt_session();
  } else if (!membership_.is_member(context_.broker)) {
    leave();
  }
  Membership::Report report = membership_.take_report();
  Changes& changes = report.changes;
  if (!connection.is_open()) {
    return {.disconnect_reason =
                changes.disconnect_reason.value_or("the session with PostgreSQL has ended")};
  }
  changes.disconnect_reason.reset();
  membership_.acknowledge(context_.catalog_version);
  changes.catalog = context_.catalog_version < std::max<std::int64_t>(report.catalog_version, 1);
  renew_connection();
  connection.set_time(now);
  return std::move(changes);
}

void PostgresSharedStore::leave() {
  context_.connection.close();
  membership_.leave(context_.broker);
  if (wake_) wake_();  // The next session may be ready.
}

bool PostgresSharedStore::lock_catalog() {
  // While this transaction has the lock, nobody else can change the catalog.
  if (std::exchange(is_catalog_locked_, true)) return false;
  context_.connection.lock_exclusive();
  check_epoch(context_.connection, context_.epoch);
  const std::int64_t version =
      context_.connection.query("SELECT version FROM catalog_version").number();
  const bool has_changed = std::exchange(context_.catalog_version, version) != version;
  // So the standbys have any catalog that is in effect, and a repeated declaration need not wait.
  context_.must_await_standbys |= has_changed;
  return has_changed;
}

void PostgresSharedStore::before_commit() {
  if (!context_.connection.in_transaction()) return;
  mark_commit(context_.connection, context_.epoch, {membership_.writer(), ++commit_number_},
              context_.must_await_standbys);
}

void PostgresSharedStore::committed(std::int64_t newest_known_seq, bool wrote) {
  if (wrote) membership_.set_last_commit(commit_number_);
  is_catalog_locked_ = context_.must_await_standbys = false;
  membership_.set_newest_seq(newest_known_seq);
  membership_.announce(std::exchange(context_.notifications, {}));
  // The next poll() acknowledges a new version of the catalog, so ask for one.
  if (std::exchange(committed_version_, context_.catalog_version) != context_.catalog_version &&
      wake_) {
    wake_();
  }
}

void PostgresSharedStore::rolled_back() {
  is_catalog_locked_ = context_.must_await_standbys = false;
  context_.notifications = {};
  context_.catalog_version = committed_version_;
}

void PostgresSharedStore::adopt_session() {
  std::optional<Membership::Joined> joined = membership_.take_session();
  if (!joined) return;
  context_.connection.adopt(std::move(joined->connection));
  context_.broker = joined->broker;
  context_.epoch = joined->epoch;
  context_.catalog_version = committed_version_ = 0;
}

// Frees the memory that large messages have taken in libpq and in the server's process. The
// session, with the jobs that it holds, moves to a new connection between two transactions.
void PostgresSharedStore::renew_connection() {
  Connection& connection = context_.connection;
  const auto now = std::chrono::steady_clock::now();
  if (!renewal_.valid()) {
    const auto last = connection.last_large_transfer();
    if (!last || now < std::max(*last, last_renewal_) + kRenewalDelay) return;
    last_renewal_ = now;
    renewed_broker_ = context_.broker;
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
  if (renewed_broker_ != context_.broker) return;
  connection.adopt(std::move(renewed));
  membership_.set_backend(connection.backend());
  Leases::move(connection, context_.broker);
}

}  // namespace holler::postgres
