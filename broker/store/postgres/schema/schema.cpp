#include "broker/store/postgres/schema/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace holler::postgres {
namespace {

// An upgrade may have to index very large tables, or wait for a dump to finish.
constexpr core::Duration kUpgradeTimeout = std::chrono::hours(6);

// The lock on the table keeps new sessions out until the commit. After that, the constraint on
// `brokers.schema_version` does.
constexpr std::string_view kEndAllSessions = R"(
LOCK TABLE brokers;
SELECT pg_terminate_backend(a.pid) FROM brokers b, pg_stat_get_activity(b.pid) a
WHERE a.backend_start = b.started;
DELETE FROM brokers)";

// The store still works if one of these is emptied.
constexpr auto kExpendableTables = std::to_array<std::string_view>(
    {"jobs", "history", "publish_ids", "retained", "client_sessions"});

[[noreturn]] void refuse(Connection& connection, std::string_view why) {
  connection.rollback();
  fail(fmt::format("the store in PostgreSQL {}", why));
}

[[noreturn]] void refuse_as_broken(Connection& connection, std::string_view why) {
  refuse(connection,
         fmt::format("{}. Unless a restore is under way, drop the schema holler, and then restore "
                     "a backup, or restart the brokers to begin with an empty store",
                     why));
}

[[noreturn]] void refuse_as_emptied(Connection& connection, std::string_view table) {
  const std::string why =
      fmt::format("was emptied: something other than a broker removed all rows of {}", table);
  if (std::ranges::count(kExpendableTables, table) == 0) refuse_as_broken(connection, why);
  refuse(connection, why +
                         ". Restore a backup, or go on with what is left: "
                         "UPDATE holler.store SET emptied = NULL");
}

void require_one_row(Connection& connection, std::string_view table) {
  const std::int64_t rows =
      connection.query(fmt::format("SELECT count(*) FROM {}", table)).number();
  if (rows == 0) refuse_as_broken(connection, fmt::format("was emptied: {} has no row", table));
  if (rows > 1) refuse_as_broken(connection, "had a dump loaded on top of it");
}

// Checks that the store is usable. Returns its version, or 0 if there is no store.
std::size_t read_checked_version(Connection& connection, std::span<const SchemaStep> steps) {
  const Result found = connection.query(R"(
WITH own AS (SELECT oid, relname, relkind FROM pg_class
             WHERE relnamespace = to_regnamespace('holler'))
SELECT (SELECT count(*) FROM own WHERE relkind IN ('r', 'i', 'S')),
  (SELECT count(*) FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM own) AND NOT tgisinternal) +
  (SELECT count(*) FROM pg_constraint WHERE conrelid IN (SELECT oid FROM own) AND contype = 'f'),
  EXISTS (SELECT FROM own WHERE relname = 'schema_version'),
  EXISTS (SELECT FROM own WHERE relname IN ('jobs', 'bindings', 'history_state')))");
  constexpr std::string_view kIncomplete = "lacks some of its tables, indexes or triggers";
  if (!found.flag(2)) {
    if (found.flag(3)) refuse_as_broken(connection, kIncomplete);
    return 0;
  }
  require_one_row(connection, "schema_version");
  const std::size_t version = connection.query("SELECT version FROM schema_version").amount();
  if (version > steps.size()) {
    refuse(connection,
           fmt::format("has version {}, and this broker knows only up to {}; run a newer broker",
                       version, steps.size()));
  }
  const SchemaStep::ObjectCounts& expected = steps[std::max<std::size_t>(version, 1) - 1].objects;
  if (found.number(0) < expected.relations || found.number(1) < expected.triggers) {
    refuse_as_broken(connection, kIncomplete);
  }
  require_one_row(connection, "catalog_version");
  require_one_row(connection, "history_state");
  if (version < 2) return version;
  require_one_row(connection, "store");
  const Result emptied = connection.query("SELECT emptied FROM store");
  if (!emptied.is_null(0)) refuse_as_emptied(connection, emptied.bytes(0));
  return version;
}

void require_same_store(Connection& connection, std::size_t version, std::int64_t store_id) {
  if (version == 0) {
    refuse(connection,
           "was dropped. Restore a backup, or restart the brokers to begin with an empty store");
  }
  if (version < 2 || connection.query("SELECT id FROM store").number() != store_id) {
    refuse(connection,
           "was replaced by another. Restore a backup of the first, or restart this broker to use "
           "the one that is there");
  }
}

void create(Connection& connection, std::span<const SchemaStep> steps) {
  // The owner of an existing schema may lack the right to create one, even with IF NOT EXISTS.
  if (connection.query("SELECT to_regnamespace('holler') IS NULL").flag()) {
    connection.execute("CREATE SCHEMA holler");
  }
  for (const SchemaStep& step : steps) {
    for (const std::string_view script : step.scripts) connection.execute(std::string(script));
    if (step.convert) step.convert(connection, [] {});
  }
}

void upgrade(Connection& connection, std::span<const SchemaStep> steps, std::size_t version,
             const std::function<void(std::string_view)>& on_progress) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point started = Clock::now();
  const std::string title =
      fmt::format("upgrading the store in PostgreSQL from version {} to {}", version, steps.size());
  std::string stage = "ending the sessions of older brokers";
  Clock::time_point next_report = started;
  const auto report = [&] {
    const Clock::time_point now = Clock::now();
    if (now < next_report || !on_progress) return;
    next_report = now + kProgressInterval;
    const auto elapsed = std::chrono::floor<std::chrono::seconds>(now - started);
    on_progress(fmt::format("{}: {}, after {} s", title, stage, elapsed.count()));
  };

  const core::Duration usual_timeout = connection.timeout();
  connection.set_timeout(kUpgradeTimeout);
  report();
  connection.execute(std::string(kEndAllSessions), report);
  for (const SchemaStep& step : steps.subspan(version)) {
    ++version;
    for (std::size_t at = 0; at < step.scripts.size(); ++at) {
      stage = fmt::format("part {} of {} of version {}", at + 1, step.scripts.size(), version);
      report();
      connection.execute(std::string(step.scripts[at]), report);
    }
    if (step.convert) step.convert(connection, report);
  }
  connection.set_timeout(usual_timeout);
}

}  // namespace

void lock_schema(Connection& connection) {
  connection.send("SELECT pg_advisory_xact_lock(1215261810, 0)");
}

std::size_t prepare_schema(Connection& connection, std::span<const SchemaStep> steps,
                           std::int64_t store_id,
                           const std::function<void(std::string_view)>& on_progress) {
  lock_schema(connection);
  const std::size_t version = read_checked_version(connection, steps);
  if (store_id != 0) require_same_store(connection, version, store_id);
  if (version < steps.size()) {
    version == 0 ? create(connection, steps) : upgrade(connection, steps, version, on_progress);
    connection.send("UPDATE schema_version SET version = $1", steps.size());
  }
  connection.commit();
  return version;
}

}  // namespace holler::postgres
