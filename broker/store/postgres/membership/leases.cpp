#include "broker/store/postgres/membership/leases.h"

#include <utility>

#include "broker/store/postgres/schema/steps.h"

namespace holler::postgres {
namespace {

// Deletes session $1 and terminates its backend. If $2 is not 0, only if `seen` still equals it.
constexpr std::string_view kEndSession = R"(
WITH gone AS (DELETE FROM brokers WHERE id = ANY (ARRAY(
  SELECT id FROM brokers WHERE id = $1 AND $2 IN (0, (extract(epoch FROM seen) * 1000000)::bigint)
  FOR UPDATE SKIP LOCKED))
  RETURNING pid, started)
SELECT (SELECT pg_terminate_backend(a.pid) FROM pg_stat_get_activity(gone.pid) a
        WHERE a.backend_start = started) FROM gone)";

}  // namespace

std::int64_t Leases::begin(Connection& connection, core::Duration lease) {
  const Result added = connection.query(R"(
INSERT INTO brokers
SELECT nextval('broker_ids'), pid, backend_start, clock_timestamp(), $1 * interval '1 ms', 0, $2
FROM pg_stat_get_activity(pg_backend_pid())
RETURNING id, set_config('holler.session', id::text, false))",
                                        lease, schema_steps().size());
  return added.number();
}

void Leases::move(Connection& connection, std::int64_t session_id) {
  const Result moved = connection.query(R"(
UPDATE brokers SET (pid, started) = (
  SELECT a.pid, a.backend_start FROM pg_stat_get_activity(pg_backend_pid()) a)
WHERE id = $1 AND generation >= (SELECT * FROM broker_generation($1))
RETURNING set_config('holler.session', id::text, false), look_for_old_snapshot())",
                                        session_id);
  if (moved.empty()) fail("this broker has lost its lease");
  connection.commit();
}

void Leases::end(Connection& connection, std::int64_t session_id) {
  connection.query(kEndSession, session_id, 0);
}

void Leases::end_expired(Connection& connection, std::int64_t own_session_id) {
  const Result rows = connection.query(R"(
SELECT id, (extract(epoch FROM seen) * 1000000)::bigint, (extract(epoch FROM lease) * 1000)::bigint,
  seen + lease < clock_timestamp()
FROM all_brokers() WHERE id <> $1)",
                                       own_session_id);
  const auto now = std::chrono::steady_clock::now();
  const std::map<std::int64_t, Renewal> before = std::exchange(renewals_, {});
  for (const Row row : rows) {
    const std::int64_t session_id = row.number(0);
    const std::int64_t seen = row.number(1);
    const auto last = before.find(session_id);
    const bool is_unchanged = last != before.end() && last->second.seen == seen;
    const Renewal& renewal = renewals_[session_id] =
        is_unchanged ? last->second : Renewal{seen, now};
    // A step of the server's clock makes every lease look expired, so also time it locally.
    const core::Duration lease = row.duration(2);
    const bool looks_expired = row.flag(3);
    if (now - renewal.first_seen_here >= (looks_expired ? lease / 2 : lease)) {
      connection.query(kEndSession, session_id, seen);
    }
  }
}

}  // namespace holler::postgres
