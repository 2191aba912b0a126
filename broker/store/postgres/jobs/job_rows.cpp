#include "broker/store/postgres/jobs/job_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "broker/store/postgres/batching.h"
#include "broker/store/record.h"

namespace holler::postgres {
namespace {

using store::JobState;
using Cursor = store::JobStore::Cursor;

// In the queries for a page, $1 is the queue, $2 the most jobs, $3 the most bytes, and $4 and $5
// the rank and place of the cursor. Each asks for an order that only the intended index can give.
struct PageQuery {
  std::string_view candidates;
  std::string_view rank;  // Jobs are listed by this, and then by place.
};

constexpr PageQuery kReadyPage{R"(
SELECT job.* FROM ready_places($1) r, LATERAL (
  SELECT * FROM jobs WHERE queue = $1 AND holder = 0 AND due = 0 AND NOT behind
    AND priority = r.priority AND place + 0 < high
    AND place + 0 > greatest(low - 1, CASE WHEN 255 - r.priority = $4 THEN $5 END)
  ORDER BY place + 0 LIMIT $2) job
WHERE 255 - r.priority >= $4 LIMIT $2)",
                               "255 - priority"};
constexpr PageQuery kDelayedPage{R"(
SELECT job.* FROM first_due($1) start, LATERAL (
  SELECT * FROM jobs WHERE queue = $1 AND due > 0 AND (due, place) > (greatest(start - 1, $4), $5)
  ORDER BY due, place LIMIT $2) job)",
                                 "due"};
constexpr PageQuery kBehindPage{R"(
SELECT * FROM jobs WHERE queue = $1 AND behind AND due = 0 AND holder = 0
  AND place + 0 > $5 AND place + 0 >= (SELECT min(first_place) FROM counts_of($1))
ORDER BY place + 0 LIMIT $2)",
                                "$4"};
constexpr PageQuery kHeldPage{R"(
SELECT job.* FROM (
  SELECT lower(h)::bigint, min(first_place) FROM counts_of($1), unnest(holders) h GROUP BY 1
) holding (broker, start), LATERAL (
  SELECT * FROM jobs WHERE holder > 0 AND holder = broker AND queue = $1
    AND place + 0 > $5 AND place + 0 >= start
  ORDER BY place + 0 LIMIT $2) job)",
                              "$4"};
// Delayed or behind their keys. It is run only when few jobs are ready, so it skips few rows.
constexpr PageQuery kBlockedPage{R"(
SELECT * FROM jobs WHERE queue = $1 AND holder = 0 AND (due > 0 OR behind)
  AND place > $5 AND place >= (SELECT min(first_place) FROM counts_of($1))
ORDER BY place LIMIT $2)",
                                 "$4"};

const PageQuery& page_query_for(JobState state) {
  switch (state) {
    case JobState::kDelayed:
      return kDelayedPage;
    case JobState::kBehindKey:
      return kBehindPage;
    case JobState::kHeld:
      return kHeldPage;
    case JobState::kReady:
      break;
  }
  return kReadyPage;
}

// Adds the jobs of one page to `jobs`, and subtracts them from `left`. Returns where it ended.
Cursor read_page(Connection& connection, const PageQuery& page, store::QueueId queue, Cursor after,
                 store::Amount& left, std::vector<store::Job>& jobs) {
  const std::string sql = fmt::format(R"(
WITH found AS MATERIALIZED ({})
SELECT {}, rank FROM (
  SELECT *, row_number() OVER listed AS number, sum(size) OVER listed - size AS before
  FROM (SELECT *, {} AS rank FROM found) ranked
  WINDOW listed AS (ORDER BY rank, place ROWS UNBOUNDED PRECEDING)) summed
WHERE number <= $2 AND before < $3 ORDER BY rank, place)",
                                      page.candidates, kJobColumns, page.rank);
  for (const Row row : connection.query(sql, queue, as_bigint(left.count), as_bigint(left.bytes),
                                        after.rank, after.position)) {
    if (std::optional<store::Job> job = job_in(row)) jobs.push_back(std::move(*job));
    --left.count;
    left.bytes -= std::min(left.bytes, row.amount(job_column::kSize));
    after = {row.number(job_column::kExtra), row.number(job_column::kPlace)};
  }
  return after;
}

JobState state_in(const Row& row) {
  if (row.flag(job_column::kIsHeld)) return JobState::kHeld;
  if (row.flag(job_column::kDue)) return JobState::kDelayed;
  return row.flag(job_column::kIsBehind) ? JobState::kBehindKey : JobState::kReady;
}

}  // namespace

std::optional<store::Job> job_in(const Row& row) {
  std::optional<core::OwnedMessage> message = store::unpack(row.bytes(job_column::kRecord), 0);
  if (!message) return std::nullopt;
  const JobState state = state_in(row);
  return store::Job{
      .id = row.number(job_column::kPlace),
      .attempts = static_cast<std::uint32_t>(row.number(job_column::kAttempts)),
      .message = std::move(*message),
      .reason = row.text(job_column::kReason),
      .joined = row.time(job_column::kJoined),
      .lasting_id = row.number(job_column::kLastingId),
      .key = row.text(job_column::kKey),
      .priority = static_cast<std::uint8_t>(row.number(job_column::kPriority)),
      .due = state == JobState::kDelayed ? std::optional(row.time(job_column::kDue)) : std::nullopt,
      .state = state,
      .last_error = row.text(job_column::kLastError)};
}

std::vector<store::Job> peek_jobs(Connection& connection, store::QueueId queue,
                                  store::Amount most) {
  std::vector<store::Job> jobs;
  for (const PageQuery& page : {kReadyPage, kBlockedPage}) {
    if (!store::Budget(most).spent()) read_page(connection, page, queue, {}, most, jobs);
  }
  return jobs;
}

store::JobStore::Page list_jobs(Connection& connection, store::QueueId queue, JobState state,
                                Cursor after, store::Amount most) {
  store::JobStore::Page page;
  const Cursor end = read_page(connection, page_query_for(state), queue, after, most, page.jobs);
  if (store::Budget(most).spent()) page.next = end;
  return page;
}

}  // namespace holler::postgres
