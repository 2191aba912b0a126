#include "broker/store/postgres/jobs/queue_counts.h"

#include <algorithm>
#include <utility>

namespace holler::postgres {

store::Counts QueueCounts::counts(store::QueueId queue) {
  const Result sums = connection_.query(
      "SELECT sum(jobs - delayed - held)::bigint, sum(delayed)::bigint, sum(held)::bigint "
      "FROM counts_of($1)",
      queue);
  return {.waiting = sums.amount(0), .delayed = sums.amount(1), .held = sums.amount(2)};
}

std::vector<store::QueueSummary> QueueCounts::counts_of_all() {
  const Result rows = connection_.query(R"(
SELECT waiting, delayed, held, queue,
  (SELECT joined FROM jobs WHERE queue = c.queue AND place >= start ORDER BY place LIMIT 1)
FROM (
  SELECT sum(jobs - delayed - held)::bigint, sum(delayed)::bigint, sum(held)::bigint, queue,
    min(first_place)
  FROM all_counts() GROUP BY queue HAVING sum(jobs) > 0) c (waiting, delayed, held, queue, start)
WHERE (SELECT true FROM queues WHERE id = queue) ORDER BY queue)");
  std::vector<store::QueueSummary> all;
  for (const Row row : rows) {
    all.push_back({row.number(3), {row.amount(0), row.amount(1), row.amount(2)}, row.time(4)});
  }
  return all;
}

store::Amount QueueCounts::amount_in(store::QueueId queue) {
  // What was read before the exclusive lock was taken may be out of date.
  const bool has_lock = connection_.has_exclusive_lock();
  if (std::exchange(amounts_read_under_lock_, has_lock) != has_lock) amounts_.clear();
  if (const auto found = amounts_.find(queue); found != amounts_.end()) return found->second;
  const Result sums =
      connection_.query("SELECT sum(jobs)::bigint, sum(weight)::bigint FROM counts_of($1)", queue);
  return amounts_[queue] = {sums.amount(0), sums.amount(1)};
}

std::uint64_t QueueCounts::bytes_in(store::NamespaceId namespace_id) {
  if (!namespace_bytes_) {
    const Result rows = connection_.query(R"(
SELECT CASE WHEN queue > 0 THEN (SELECT namespace FROM queues WHERE id = queue)
            WHEN queue = counts_id('shared_bodies') THEN 0 WHEN queue <= -4 THEN -4 - queue END,
  sum(size + CASE WHEN queue > 0 THEN $1 * jobs ELSE weight END)::bigint
FROM all_counts() GROUP BY 1)",
                                          kBytesPerRow);
    auto& all = namespace_bytes_.emplace();
    for (const Row row : rows) {
      if (!row.is_null(0)) all[row.number(0)] = row.number(1);
    }
  }
  return static_cast<std::uint64_t>(std::max<std::int64_t>((*namespace_bytes_)[namespace_id], 0));
}

std::size_t QueueCounts::bytes_used() {
  constexpr std::string_view kSql = "SELECT sum(size + $1 * jobs)::bigint FROM all_counts()";
  if (!bytes_used_) bytes_used_ = connection_.query(kSql, kBytesPerRow).amount();
  return *bytes_used_;
}

void QueueCounts::job_added(store::QueueId queue, std::size_t bytes) {
  amounts_.erase(queue);
  if (bytes_used_) *bytes_used_ += bytes + kBytesPerRow;
}

void QueueCounts::queue_changed(store::QueueId queue) {
  amounts_.erase(queue);
  bytes_changed();
}

void QueueCounts::clear_cache() {
  namespace_bytes_.reset();
  amounts_.clear();
  bytes_changed();
}

}  // namespace holler::postgres
