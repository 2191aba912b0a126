#include "broker/store/postgres/jobs/job_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <tuple>
#include <utility>

#include "broker/store/damage.h"
#include "broker/store/grouping.h"
#include "broker/store/postgres/batching.h"
#include "broker/store/postgres/jobs/job_rows.h"
#include "broker/store/record.h"

namespace holler::postgres {
namespace {

using store::Job;
using store::NewJob;
using store::Settlement;
using Action = Settlement::Action;

constexpr std::size_t kHoldsPerStep = 5 * kRowsPerStep;

// $1 to $3 and $14 have an element for each shared message, and $4 to $12 one for each job.
constexpr std::string_view kAppendJobs = R"(
WITH added AS (
  INSERT INTO shared_bodies SELECT new_body(record), size, jobs,
    coalesce((SELECT namespace FROM queues WHERE id = first_queue), 0)
  FROM unnest($1, $2, $3, $14) message (record, size, jobs, first_queue) RETURNING body)
INSERT INTO jobs
SELECT q, nextval('places'), $13, due, 0, 0, size, weight, priority,
  k <> '' AND (repeats_key <> 0 OR EXISTS (SELECT FROM first_of_key(q, k))),
  CASE WHEN shared > 0 THEN (ARRAY(SELECT body FROM added ORDER BY body))[shared]
       WHEN length(record) > 1500 THEN new_body(record) END,
  nullif(k, ''), '', CASE WHEN shared = 0 AND length(record) <= 1500 THEN record END,
  NULL, shared > 0, ''
FROM (SELECT unnest($4), unnest($5), unnest($6), unnest($7), unnest($8), unnest($9), unnest($10),
             unnest($11), unnest($12))
  given (q, due, size, weight, priority, repeats_key, k, shared, record))";

// Makes the rows of the CTE `chosen` held by session $2, and returns them as `held`. It deletes and
// inserts them, because after an update another claim's SKIP LOCKED would lock the new version.
constexpr std::string_view kHoldChosen = R"(
taken AS (DELETE FROM jobs WHERE ctid = ANY (ARRAY(SELECT id FROM chosen)) RETURNING *),
held AS (
  INSERT INTO jobs
  SELECT queue, place, joined, 0, $2, attempts + 1, size, weight, priority, behind, body, key,
         reason, record, lasting_id, shared, last_error
  FROM taken RETURNING *))";

std::int64_t due_after(Connection& connection, core::Duration delay, core::Time now) {
  if (delay <= core::Duration::zero()) return 0;
  return connection.server_time(now +
                                std::min(delay, core::Time::max() - now - std::chrono::years(99)));
}

bool share_a_message(const NewJob& a, const NewJob& b) {
  return a.message == b.message && a.message->size() >= store::kSharedPayloadBytes;
}

auto batch_key(const Settlement& each) {
  return std::tie(each.queue, each.action, each.delay, each.to, each.reason, each.error);
}

// A batch of moves keeps the order of its jobs' places.
bool share_a_batch(const Settlement& a, const Settlement& b) {
  return batch_key(a) == batch_key(b) && (a.action != Action::kMove || a.job <= b.job);
}

// Moving a job does not copy its body, so only a deletion is limited in bytes.
std::int64_t bytes_per_step(store::QueueId to) {
  return as_bigint(to == 0 ? kBytesDeletedPerStep : SIZE_MAX);
}

}  // namespace

void JobTables::drop_queue(QueueId queue) {
  catalog_.drop_queue(queue);
  queues_with_keys_.erase(queue);
}

void JobTables::append(std::span<const NewJob> jobs, Time now) {
  while (!jobs.empty()) jobs = append_batch(jobs, now);
}

std::span<const NewJob> JobTables::append_batch(std::span<const NewJob> jobs, Time now) {
  Columns<Blobs, Numbers, Numbers> shared;
  Numbers first_queues;
  Columns<Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Blobs, Numbers, Blobs> rows;
  std::set<std::pair<QueueId, std::string_view>> seen_keys;
  std::string record;
  for (std::size_t bytes = 0; !jobs.empty() && bytes < kBytesPerInsert;) {
    const std::span<const NewJob> group = store::take_group(jobs, share_a_message);
    const core::OwnedMessage& message = *group.front().message;
    std::size_t uncounted_bytes = message.size();
    const auto size = static_cast<std::int64_t>(uncounted_bytes);
    store::pack(record, message, 0);
    bytes += record.size() + group.size() * kBytesPerRow;
    std::int64_t shared_index = 0;  // From 1, or 0 if the job has its own record.
    if (group.size() > 1) {
      shared.add(record, size, std::ssize(group));
      first_queues.add(group.front().queue);
      shared_index = std::ssize(shared);
      record.clear();
    }
    for (const NewJob& job : group) {
      const bool repeats_key = !job.key.empty() && !seen_keys.emplace(job.queue, job.key).second;
      rows.add(job.queue, due_after(connection_, job.delay, now), size, std::ssize(message.payload),
               job.priority, repeats_key, job.key, shared_index, record);
      context_.notifications.queues.insert(job.queue);
      counts_.job_added(job.queue, std::exchange(uncounted_bytes, 0));
    }
  }
  std::string().swap(record);  // It may be large, and libpq is about to make another copy.
  // So that the places of a key's jobs rise in the order of their commits.
  if (!seen_keys.empty()) connection_.lock_exclusive();
  connection_.send(kAppendJobs, shared, rows, now, first_queues);
  return jobs;
}

void JobTables::end_delays(QueueId queue, Time now, std::size_t at_least) {
  connection_.send("SELECT end_delays($1, $2, $3)", queue, now,
                   as_bigint(std::max(at_least, kRowsPerStep)));
}

JobTables::Claim JobTables::claim(QueueId queue, Amount most, Time now) {
  // Every row also has the queue's next due time. With no job, there is one row with only that.
  static const std::string kSql = fmt::format(R"(
WITH found AS (
  SELECT job.* FROM ready_places($1) r, LATERAL (
    SELECT ctid AS id, priority, place, size FROM jobs
    WHERE queue = $1 AND holder = 0 AND due = 0 AND NOT behind
      AND priority = r.priority AND place + 0 >= low AND place + 0 < high
    ORDER BY place + 0 FOR UPDATE SKIP LOCKED) job
  LIMIT $3),
chosen AS (
  SELECT id FROM (
    SELECT id, sum(size) OVER (ORDER BY priority DESC, place ROWS UNBOUNDED PRECEDING) - size AS before
    FROM found) summed
  WHERE before < $4), {}
SELECT {}, (SELECT * FROM first_due($1))
FROM (SELECT) one_row LEFT JOIN held ON true ORDER BY priority DESC, place)",
                                              kHoldChosen, kJobColumns);
  end_delays(queue, now, most.count);
  const Result rows = connection_.query(kSql, queue, context_.session_id, as_bigint(most.count),
                                        as_bigint(most.bytes));
  const int count = rows.is_null(job_column::kPlace) ? 0 : rows.size();
  Claim claim;
  std::size_t bytes = 0;
  for (int row = 0; row < count; ++row) {
    if (std::optional<Job> job = take_claimed(queue, rows.at(row))) {
      bytes += job->message.size();
      claim.jobs.push_back(std::move(*job));
    }
  }
  if (claim.jobs.size() == most.count) return claim;
  if (bytes >= most.bytes) {
    // Other brokers may have skipped jobs that this claim locked but did not take.
    context_.notifications.queues.insert(queue);
  } else if (std::ssize(claim.jobs) < count) {
    claim.next_due = now;  // A damaged job was set aside, which may have unblocked another.
  } else if (!rows.is_null(job_column::kExtra)) {
    claim.next_due = std::max(now, rows.time(job_column::kExtra));
  }
  return claim;
}

std::optional<Job> JobTables::claim_job(QueueId queue, store::LastingId job, Time /*now*/) {
  static const std::string kSql = fmt::format(R"(
WITH chosen AS (
  SELECT ctid AS id FROM jobs WHERE queue = $1 AND place = (SELECT place_of($1, $3)) AND holder = 0
  FOR UPDATE SKIP LOCKED), {}
SELECT {} FROM held)",
                                              kHoldChosen, kJobColumns);
  connection_.lock_exclusive();  // The job may be delayed or behind its key.
  const Result rows = connection_.query(kSql, queue, context_.session_id, job);
  return rows.empty() ? std::nullopt : take_claimed(queue, rows);
}

std::optional<Job> JobTables::take_claimed(QueueId queue, const Row& row) {
  if (!row.is_null(job_column::kKey)) queues_with_keys_.insert(queue);
  if (row.flag(job_column::kIsBehind)) queues_claimed_out_of_order_.insert(queue);
  std::optional<Job> job = job_in(row);
  if (job) return job;

  const Settlement removal{.queue = queue, .job = row.number(job_column::kPlace)};
  const Result name = connection_.query("SELECT (SELECT name FROM queues WHERE id = $1)", queue);
  const std::string origin = store::describe_job(removal.job, name.bytes(0));
  connection_.send("INSERT INTO damaged (origin, record) VALUES ($1, $2)", origin,
                   row.bytes(job_column::kRecord));
  settle_batch({&removal, 1}, Time());
  context_.warn_of_damage(origin);
  return std::nullopt;
}

void JobTables::settle(std::span<const Settlement> settlements, Time now) {
  const std::vector<Settlement> sorted = store::sort_settlements(settlements, batch_key);
  for (std::span<const Settlement> rest = sorted; !rest.empty();) {
    settle_batch(store::take_group(rest, share_a_batch), now);
  }
}

void JobTables::settle_batch(std::span<const Settlement> batch, Time now) {
  Numbers places;
  for (const Settlement& each : batch) places.add(each.job);
  const Settlement& how = batch.front();
  // A broker with the exclusive lock may update a held job that is behind its key, to unblock it.
  // Locking that job's row first could deadlock with it.
  if (queues_claimed_out_of_order_.contains(how.queue)) connection_.lock_exclusive();
  if (how.action == Action::kRemove || how.action == Action::kMove) {
    const QueueId to = how.action == Action::kMove ? how.to : 0;
    connection_.send("SELECT remove_jobs($1, lock_held($1, $2, $3), $4, $5, $6, $7)", how.queue,
                     places, context_.session_id, to, how.reason, how.error, now);
    jobs_removed(how.queue, to);
    return;
  }
  const bool is_retry = how.action == Action::kRetry;
  // The statement's snapshot shows the rows that it locks, since no other session changes them now.
  connection_.send(R"(
UPDATE jobs SET holder = 0, due = $4, attempts = attempts - $5,
  last_error = coalesce(nullif($6, ''), last_error)
WHERE ctid = ANY ((SELECT lock_held($1, $2, $3))::tid[]))",
                   how.queue, places, context_.session_id,
                   is_retry ? due_after(connection_, how.delay, now) : 0, is_retry ? 0 : 1,
                   is_retry ? how.error : std::string_view());
  context_.notifications.queues.insert(how.queue);
}

void JobTables::jobs_removed(QueueId from, QueueId to) {
  counts_.queue_changed(from);
  counts_.queue_changed(to);
  context_.must_await_standbys = true;  // It may have found the jobs gone already.
  if (queues_with_keys_.contains(from)) context_.notifications.queues.insert(from);
  if (to != 0) context_.notifications.queues.insert(to);
}

JobTables::Expiry JobTables::expire(QueueId queue, Time cutoff, QueueId to, std::string_view reason,
                                    Time now) {
  const Result done = connection_.query("SELECT * FROM expire($1, $2, $3, $4, $5, $6, $7)", queue,
                                        cutoff, to, reason, now, kRowsPerStep, bytes_per_step(to));
  Expiry expiry{.moved = done.amount(0)};
  if (!done.is_null(1)) expiry.oldest = done.time(1);
  if (expiry.moved > 0) jobs_removed(queue, to);
  return expiry;
}

std::size_t JobTables::move(QueueId queue, Mark before, std::size_t most, QueueId to, Time now) {
  const Result removed = connection_.query(
      "SELECT remove_jobs($1, lock_oldest($1, $2, $3, $4, false), $5, '', '', $6)", queue, before,
      std::min(most, kRowsPerStep), bytes_per_step(to), to, now);
  jobs_removed(queue, to);
  return removed.amount();
}

JobTables::Mark JobTables::mark() { return connection_.query("SELECT nextval('places')").number(); }

std::vector<Job> JobTables::read(QueueId queue, std::span<const store::JobId> jobs) {
  const std::string sql = fmt::format(
      "SELECT {}, (SELECT count(*) > 0 FROM shared_bodies s WHERE s.body = jobs.body) "
      "FROM jobs WHERE queue = $1 AND place = $2",
      kJobColumns);
  std::vector<Job> found;
  for (const store::JobId id : jobs) {
    for (const Row row : connection_.query(sql, queue, id)) {
      std::optional<Job> job = job_in(row);
      if (!job) continue;
      job->shares_message = row.flag(job_column::kExtra);
      found.push_back(std::move(*job));
    }
  }
  return found;
}

std::vector<Job> JobTables::peek(QueueId queue, Amount most, Time now) {
  end_delays(queue, now);
  return peek_jobs(connection_, queue, most);
}

std::optional<Job> JobTables::find(QueueId queue, store::LastingId job, Time now) {
  end_delays(queue, now);
  const Result row = connection_.query(
      fmt::format("SELECT {} FROM jobs WHERE queue = $1 AND place = (SELECT place_of($1, $2))",
                  kJobColumns),
      queue, job);
  return row.empty() ? std::nullopt : job_in(row);
}

std::optional<store::LastingId> JobTables::first_with_key(QueueId queue, std::string_view key) {
  const Result row = connection_.query(
      "SELECT coalesce(lasting_id, place) FROM jobs "
      "WHERE ctid = (SELECT id FROM first_of_key($1, $2))",
      queue, key);
  return row.empty() ? std::nullopt : std::optional(row.number(0));
}

JobTables::Page JobTables::list(QueueId queue, store::JobState state, std::optional<Cursor> from,
                                Amount most, Time now) {
  end_delays(queue, now);
  return list_jobs(connection_, queue, state, from.value_or(Cursor()), most);
}

std::optional<core::Time> JobTables::oldest(QueueId queue) {
  const Result first = connection_.query(R"(
SELECT joined FROM jobs WHERE queue = $1 AND place >= (SELECT min(first_place) FROM counts_of($1))
ORDER BY place LIMIT 1)",
                                         queue);
  return first.empty() ? std::nullopt : std::optional(first.time(0));
}

store::Counts JobTables::counts(QueueId queue, Time now) {
  end_delays(queue, now);
  return counts_.counts(queue);
}

std::vector<store::QueueSummary> JobTables::counts_of_all(Time now) {
  connection_.send("SELECT end_all_delays(ARRAY(SELECT c FROM all_counts() c), $1, $2)", now,
                   kRowsPerStep);
  return counts_.counts_of_all();
}

bool JobTables::release_expired_holds() {
  constexpr std::string_view kSql = "SELECT end_holds(ARRAY(SELECT c FROM all_counts() c), $1)";
  return connection_.query(kSql, kHoldsPerStep).flag();
}

bool JobTables::tidy(Time now) {
  connection_.send("SELECT look_for_old_snapshot()");
  const Result has_more = connection_.query(R"(
WITH found AS MATERIALIZED (SELECT ARRAY(SELECT c FROM all_counts() c) AS counts)
SELECT true = ANY (ARRAY[
  clear_dropped_queues(counts, $2, $3), release_pending($2, $3), end_all_delays(counts, $1, $2),
  end_holds(counts, $4), merge_counts(counts, $2), clear_counts(counts, $2), clear_key_starts($2)])
FROM found)",
                                            now, kRowsPerStep, kBytesDeletedPerStep, kHoldsPerStep);
  counts_.clear_cache();
  return has_more.flag();
}

}  // namespace holler::postgres
