#include "broker/store/postgres/jobs/queue_usage.h"

#include <algorithm>
#include <string_view>

#include "broker/store/postgres/client/values.h"

namespace holler::postgres {
namespace {

// Few, since a step runs each second even if there is nothing to remove.
constexpr std::size_t kUsageRowsPerStep = 100;

}  // namespace

void QueueUsage::report(std::span<const store::SharedStore::OwnUsage> queues) {
  if (queues.empty()) return;
  Columns<Numbers, Numbers, Numbers> rows;
  for (const auto& [queue, consumers, is_exclusive] : queues) {
    rows.add(queue, static_cast<std::int64_t>(consumers), is_exclusive && consumers > 0);
  }
  connection_.send(R"(
SELECT count(report_usage(queue, $4, consumers, is_exclusive <> 0))
FROM unnest($1, $2, $3) given (queue, consumers, is_exclusive))",
                   rows, context_.session_id);
}

store::SharedStore::Usage QueueUsage::usage(store::QueueId queue) {
  // The consumers of a session that has ended count as a use until tidy() has dated their end.
  // Uses may have been lost before the epoch began, so its start counts as one too.
  const Result found = connection_.query(R"(
SELECT sum(consumers) FILTER (WHERE is_other)::bigint, bool_or(is_exclusive AND is_other),
  floor(1000 * extract(epoch FROM clock_timestamp() - max(
    CASE WHEN consumers > 0 THEN clock_timestamp()
         ELSE greatest(used, (SELECT epoch_start FROM store)) END)))::bigint,
  bool_or(session <> $2 AND NOT is_other
          AND (consumers > 0 OR used > clock_timestamp() - interval '15 s'))
FROM (SELECT *, session <> $2 AND EXISTS (SELECT FROM broker_generation(session)) AS is_other
      FROM usage_of($1)) each_session
WHERE (SELECT true FROM queues WHERE id = $1))",
                                         queue, context_.session_id);
  store::SharedStore::Usage usage{.consumers = found.amount(0),
                                  .is_exclusive = found.flag(1),
                                  .has_lost_broker = found.flag(3)};
  if (!found.is_null(2)) usage.idle = std::max(found.duration(2), core::Duration::zero());
  return usage;
}

std::uint64_t QueueUsage::bytes_held_by_others(store::QueueId queue) {
  const Result sum = connection_.query(R"(
SELECT sum(job.weight)::bigint FROM (
  SELECT lower(h)::bigint, min(first_place) FROM counts_of($1), unnest(holders) h GROUP BY 1
) holding (broker, start), LATERAL (
  SELECT sum(weight) AS weight FROM jobs
  WHERE holder > 0 AND holder = broker AND queue = $1 AND place + 0 >= start) job
WHERE broker <> $2)",
                                       queue, context_.session_id);
  return sum.amount(0);
}

std::unordered_map<store::QueueId, std::size_t> QueueUsage::other_consumers() {
  const Result rows = connection_.query(R"(
SELECT queue, consumers FROM usage_before($1, 0)
WHERE consumers > 0 AND session = ANY (ARRAY(SELECT id FROM all_brokers() WHERE id <> $2))
  AND (SELECT true FROM queues WHERE id = queue))",
                                        Position().queue, context_.session_id);
  std::unordered_map<store::QueueId, std::size_t> by_queue;
  for (const Row row : rows) by_queue[row.number(0)] += row.amount(1);
  return by_queue;
}

bool QueueUsage::tidy() {
  // The sequence shows a session that has both begun and ended since the last step.
  const Result step =
      connection_.query(R"(
SELECT swept.*, ARRAY(SELECT id FROM all_brokers())::text || (SELECT last_value FROM broker_ids)
FROM sweep_usage($1, $2, $3, $4) swept)",
                        swept_to_.queue, swept_to_.session, context_.session_id, kUsageRowsPerStep);
  const bool was_at_start = swept_to_.queue == Position().queue;
  const bool is_at_end = step.flag(2);
  const bool has_retired = step.flag(3);
  swept_to_ = is_at_end ? Position() : Position{step.number(0), step.number(1)};

  // A queue does not become idle until the rows of its ended sessions are found, so hurry then.
  if (const std::string_view sessions = step.bytes(4); sessions != known_sessions_) {
    known_sessions_ = sessions;
    is_sweep_urgent_ = true;
    if (!was_at_start) {
      swept_to_ = {};
      return true;
    }
  }
  if (is_at_end) is_sweep_urgent_ = false;
  return !is_at_end && (is_sweep_urgent_ || has_retired);
}

}  // namespace holler::postgres
