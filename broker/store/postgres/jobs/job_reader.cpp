#include "broker/store/postgres/jobs/job_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "broker/store/postgres/batching.h"

namespace holler::postgres {
namespace {

using store::JobState;

// In the queries for a page, $1 is the queue, $2 the most jobs, $3 the most bytes, and $4 and $5
// the rank and place of the cursor. Each asks for an order that only the intended index can give.
struct PageQuery {
  std::string_view candidates;
  std::string_view rank;  // Jobs are listed by this, and then by place.
};

constexpr PageQuery kReadyPage{R"(
(SELECT * FROM jobs WHERE queue = $1 AND holder = 0 AND due = 0 AND NOT behind
   AND priority BETWEEN 255 - $4 AND 255 - $4 AND place > $5
 ORDER BY priority DESC, place LIMIT $2)
UNION ALL
(SELECT * FROM jobs WHERE queue = $1 AND holder = 0 AND due = 0 AND NOT behind
   AND priority < 255 - $4
 ORDER BY priority DESC, place LIMIT $2))",
                               "255 - priority"};
constexpr PageQuery kDelayedPage{R"(
SELECT * FROM jobs WHERE queue = $1 AND due > 0 AND (due, place) > ($4, $5)
ORDER BY due, place LIMIT $2)",
                                 "due"};
constexpr PageQuery kBehindPage{R"(
SELECT * FROM jobs WHERE queue = $1 AND behind AND due = 0 AND holder = 0 AND place + 0 > $5
ORDER BY place + 0 LIMIT $2)",
                                "$4"};
constexpr PageQuery kHeldPage{R"(
SELECT held.* FROM holders() broker, LATERAL (
  SELECT * FROM jobs WHERE holder > 0 AND (holder, queue, place) > (broker, $1, $5)
  ORDER BY holder, queue, place LIMIT $2) held
WHERE holder = broker AND queue = $1)",
                              "$4"};
// Delayed or behind their keys. Its only user has just read all ready jobs, so it skips few.
constexpr PageQuery kBlockedPage{R"(
SELECT * FROM jobs WHERE queue = $1 AND holder = 0 AND (due > 0 OR behind) AND place > $5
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

// The rank follows kJobColumns.
Result query_page(Connection& connection, const PageQuery& page, store::QueueId queue,
                  JobReader::Cursor after, store::Amount most) {
  const std::string sql = fmt::format(R"(
WITH found AS MATERIALIZED ({})
SELECT {}, rank FROM (
  SELECT *, row_number() OVER listed AS number, sum(size) OVER listed - size AS before
  FROM (SELECT *, {} AS rank FROM found) ranked
  WINDOW listed AS (ORDER BY rank, place ROWS UNBOUNDED PRECEDING)) summed
WHERE number <= $2 AND before < $3 ORDER BY rank, place)",
                                      page.candidates, kJobColumns, page.rank);
  return connection.query(sql, queue, as_bigint(most.count), as_bigint(most.bytes), after.rank,
                          after.position);
}

// Returns what is left of `most`.
store::Amount add_jobs(const Result& rows, std::vector<store::Job>& jobs, store::Amount most) {
  for (int row = 0; row < rows.size(); ++row) {
    if (std::optional<store::Job> job = job_at(rows, row)) jobs.push_back(std::move(*job));
    const auto size = static_cast<std::size_t>(rows.number(row, job_column::kSize));
    most = {most.count - 1, most.bytes - std::min(most.bytes, size)};
  }
  return most;
}

JobState state_at(const Result& rows, int row) {
  if (rows.number(row, job_column::kIsHeld) != 0) return JobState::kHeld;
  if (rows.number(row, job_column::kDue) != 0) return JobState::kDelayed;
  return rows.number(row, job_column::kIsBehind) != 0 ? JobState::kBehindKey : JobState::kReady;
}

}  // namespace

std::optional<store::Job> job_at(const Result& rows, int row) {
  std::optional<core::OwnedMessage> message =
      store::unpack(rows.bytes(row, job_column::kRecord), 0);
  if (!message) return std::nullopt;
  const JobState state = state_at(rows, row);
  return store::Job{.id = rows.number(row, job_column::kPlace),
                    .attempts = static_cast<std::uint32_t>(rows.number(row, job_column::kAttempts)),
                    .message = std::move(*message),
                    .reason = rows.text(row, job_column::kReason),
                    .joined = rows.time(row, job_column::kJoined),
                    .lasting_id = rows.number(row, job_column::kLastingId),
                    .key = rows.text(row, job_column::kKey),
                    .priority = static_cast<std::uint8_t>(rows.number(row, job_column::kPriority)),
                    .due = state == JobState::kDelayed
                               ? std::optional(rows.time(row, job_column::kDue))
                               : std::nullopt,
                    .state = state,
                    .last_error = rows.text(row, job_column::kLastError)};
}

std::vector<store::Job> JobReader::read(store::QueueId queue, std::span<const store::JobId> jobs) {
  const std::string sql =
      fmt::format("SELECT {} FROM jobs WHERE queue = $1 AND place = $2", kJobColumns);
  std::vector<store::Job> found;
  for (const store::JobId job : jobs) add_jobs(connection_.query(sql, queue, job), found, {1, 0});
  return found;
}

std::optional<store::Job> JobReader::find(store::QueueId queue, store::LastingId job) {
  const Result rows = connection_.query(
      fmt::format("SELECT {} FROM jobs WHERE queue = $1 AND place = (SELECT place_of($1, $2))",
                  kJobColumns),
      queue, job);
  return rows.size() == 0 ? std::nullopt : job_at(rows, 0);
}

std::vector<store::Job> JobReader::peek(store::QueueId queue, store::Amount most) {
  std::vector<store::Job> jobs;
  for (const PageQuery& page : {kReadyPage, kBlockedPage}) {
    if (store::Budget(most).spent()) break;
    most = add_jobs(query_page(connection_, page, queue, {}, most), jobs, most);
  }
  return jobs;
}

store::JobStore::Page JobReader::list(store::QueueId queue, JobState state, Cursor after,
                                      store::Amount most) {
  const Result rows = query_page(connection_, page_query_for(state), queue, after, most);
  store::JobStore::Page page;
  if (!store::Budget(add_jobs(rows, page.jobs, most)).spent()) return page;
  const int last = rows.size() - 1;
  page.next = last < 0 ? after
                       : Cursor{rows.number(last, job_column::kCount),
                                rows.number(last, job_column::kPlace)};
  return page;
}

std::optional<core::Time> JobReader::oldest(store::QueueId queue) {
  const Result first =
      connection_.query("SELECT joined FROM jobs WHERE queue = $1 ORDER BY place LIMIT 1", queue);
  return first.size() == 0 ? std::nullopt : std::optional(first.time(0, 0));
}

}  // namespace holler::postgres
