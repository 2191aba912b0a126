#include "broker/store/postgres/jobs/publish_ids.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "broker/store/postgres/batching.h"

namespace holler::postgres {

void PublishIds::expect(std::vector<std::string> ids, store::NamespaceId namespace_id) {
  std::ranges::move(ids, std::back_inserter(by_namespace_[namespace_id].expected));
}

bool PublishIds::remembers(std::string_view id, core::Time now, store::NamespaceId namespace_id) {
  Cache& cache = by_namespace_[namespace_id];
  if (!cache.known.contains(id)) {
    cache.expected.emplace_back(id);
    Blobs ids;
    for (std::string& each : std::exchange(cache.expected, {})) {
      const auto [entry, is_new] = cache.known.try_emplace(std::move(each), core::Time::min());
      if (is_new) ids.add(entry->first);
    }
    connection_.lock_exclusive();
    // A subquery for each id, so that the planner cannot choose to scan the whole namespace.
    const Result rows = connection_.query(R"(
SELECT wanted, until FROM unnest($2) wanted, LATERAL (
  SELECT until FROM publish_ids WHERE namespace = $1 AND id = wanted LIMIT 1) found)",
                                          namespace_id, ids);
    for (const Row row : rows) cache.known.find(row.bytes(0))->second = row.time(1);
  }
  const bool is_repeat = cache.known.find(id)->second > now;
  context_.must_await_standbys |= is_repeat;
  return is_repeat;
}

void PublishIds::remember(std::string_view id, core::Time until, store::NamespaceId namespace_id) {
  Cache& cache = by_namespace_[namespace_id];
  cache.known[std::string(id)] = cache.unsaved[std::string(id)] = until;
}

void PublishIds::flush() {
  Columns<Blobs, Numbers, Numbers> ids;
  for (auto& [namespace_id, cache] : by_namespace_) {
    for (const auto& [id, until] : std::exchange(cache.unsaved, {})) {
      ids.add(id, connection_.server_time(until), namespace_id);
    }
  }
  if (ids.empty()) return;
  connection_.lock_exclusive();
  connection_.send(
      R"(
WITH saved AS (
  INSERT INTO publish_ids SELECT unnest($1), unnest($2), unnest($3)
  ON CONFLICT (namespace, id) DO UPDATE SET until = excluded.until
  RETURNING namespace, id, xmax = 0 AS is_new)
SELECT add_namespace_bytes(namespace, sum(key_bytes(id))) FROM saved WHERE is_new GROUP BY namespace)",
      ids);
}

bool PublishIds::tidy(core::Time now) {
  flush();
  const Result has_expired = connection_.query(R"(
WITH found AS MATERIALIZED (SELECT (
  SELECT until FROM publish_ids WHERE until >= tidy_position('publish_ids') ORDER BY until LIMIT 1))
SELECT until <= $1, set_tidy_position('publish_ids', least(until, $1)) FROM found)",
                                               now);
  if (!has_expired.flag()) return false;
  by_namespace_.clear();
  connection_.lock_exclusive();
  const Result is_full_step = connection_.query(R"(
WITH gone AS (DELETE FROM publish_ids WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM publish_ids WHERE until BETWEEN tidy_position('publish_ids') AND $1
  ORDER BY until LIMIT $2)) RETURNING namespace, id),
counted AS MATERIALIZED (
  SELECT count(*) AS ids, add_namespace_bytes(namespace, -sum(key_bytes(id)))
  FROM gone GROUP BY namespace)
SELECT sum(ids) = $2 FROM counted)",
                                                now, kRowsPerStep);
  return is_full_step.flag();
}

}  // namespace holler::postgres
