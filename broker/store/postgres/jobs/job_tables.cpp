#include "broker/store/postgres/jobs/job_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/store/postgres/records.h"

namespace holler::postgres {
namespace {

using store::Job;
using store::NewJob;
using store::Settlement;
using Action = Settlement::Action;

// What "some milliseconds of work" may touch.
constexpr std::size_t kJobsPerStep = 2000;
constexpr std::size_t kBytesDeletedPerStep = 32 * core::kMiB;
constexpr std::size_t kBytesPerJobRow = 160;  // With its indexes.

// The first columns of every statement that reads jobs.
#define HOLLER_JOB_COLUMNS            \
  "place, attempts, joined, reason, " \
  "coalesce(record, (SELECT record FROM bodies WHERE id = body))"

// Of the jobs in `found`, those before the first $3 bytes are used up.
#define HOLLER_WITHIN_BYTES(order)               \
  "(SELECT *, sum(size) OVER (ORDER BY " order   \
  " ROWS UNBOUNDED PRECEDING) - size AS before " \
  "FROM found) summed WHERE before < $3"

// How many of a queue's first $2 jobs it takes to use up $3 bytes. Deleting takes time by the byte.
#define HOLLER_DELETED_AT_ONCE(queue, condition)                                        \
  "(WITH found AS (SELECT place, size FROM jobs WHERE queue = " queue " AND " condition \
  " ORDER BY place LIMIT $2) SELECT count(*) FROM " HOLLER_WITHIN_BYTES("place") ")"

std::optional<Job> job_at(const Result& rows, int row) {
  std::optional<core::OwnedMessage> content = sqlite::unpack(rows.bytes(row, 4), 0);
  if (!content) return std::nullopt;
  return Job{rows.number(row, 0), static_cast<std::uint32_t>(rows.number(row, 1)),
             std::move(*content), std::string(rows.bytes(row, 3)), rows.time(row, 2)};
}

// A damaged job is passed over. The claim that reaches it sets it aside.
void add_sound_jobs(const Result& rows, std::vector<Job>& jobs) {
  for (int row = 0; row < rows.size(); ++row) {
    if (std::optional<Job> job = job_at(rows, row)) jobs.push_back(std::move(*job));
  }
}

std::int64_t due_after(Connection& connection, core::Duration delay, core::Time now) {
  if (delay <= core::Duration::zero()) return 0;
  return connection.stored(now + std::min(delay, core::Time::max() - now - std::chrono::years(99)));
}

std::size_t as_bigint(std::size_t amount) { return std::min<std::size_t>(amount, INT64_MAX); }

auto manner_of(const Settlement& each) {
  return std::tie(each.queue, each.action, each.delay, each.to, each.reason);
}

}  // namespace

void JobTables::append(std::span<const NewJob> jobs, Time now) {
  while (!jobs.empty()) {
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < jobs.size() && bytes < kBytesPerInsert; ++count) {
      bytes += jobs[count].content->size() + kBytesPerJobRow;
    }
    append_some(jobs.first(count), now);
    jobs = jobs.subspan(count);
  }
}

void JobTables::append_some(std::span<const NewJob> jobs, Time now) {
  Numbers queues;
  Numbers dues;
  Numbers sizes;
  Numbers weights;
  Numbers priorities;
  Numbers repeats;  // Whether an earlier one of these has its key.
  Blobs keys;
  Blobs records;
  std::set<std::pair<QueueId, std::string_view>> seen;
  std::string record;
  for (const NewJob& job : jobs) {
    const std::size_t size = job.content->size();
    queues.add(job.queue);
    dues.add(due_after(connection_, job.delay, now));
    sizes.add(static_cast<std::int64_t>(size));
    weights.add(std::ssize(job.content->payload));
    priorities.add(job.priority);
    repeats.add(!job.key.empty() && !seen.emplace(job.queue, job.key).second ? 1 : 0);
    keys.add(job.key);
    add_record(records, *job.content, 0, record);
    session_.notifications.queues.insert(job.queue);
    amounts_.erase(job.queue);
    if (bytes_used_) *bytes_used_ += size + kBytesPerJobRow;
  }
  // So that the places of a key's jobs rise in the order of their commits.
  if (!seen.empty()) connection_.lock_exclusive();
  connection_.send(R"(
INSERT INTO jobs
SELECT q, nextval('places'), $9, due, 0, 0, size, weight, priority,
  k <> '' AND (repeats <> 0 OR EXISTS (SELECT FROM first_of_key(q, k))),
  CASE WHEN length(record) > 1500 THEN new_body(record) END, nullif(k, ''), '',
  CASE WHEN length(record) <= 1500 THEN record END
FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7),
             unnest($8)) given (q, due, size, weight, priority, repeats, k, record))",
                   queues, dues, sizes, weights, priorities, repeats, keys, records, now);
}

void JobTables::end_delays(QueueId queue, Time now, std::size_t most) {
  connection_.send("SELECT end_delays($1, $2, $3)", queue, now, std::max(most, kJobsPerStep));
}

JobTables::Claim JobTables::claim(QueueId queue, Amount most, Time now) {
  end_delays(queue, now, as_bigint(most.count));
  // Its last row is no job, but says when to ask again.
  const Result rows =
      connection_.query(R"(
WITH found AS (
  SELECT ctid AS id, priority, place, size FROM jobs
  WHERE queue = $1 AND holder = 0 AND due = 0 AND NOT behind
  ORDER BY priority DESC, place LIMIT $2 FOR UPDATE SKIP LOCKED),
taken AS (
  DELETE FROM jobs WHERE ctid = ANY (ARRAY(SELECT id FROM )" HOLLER_WITHIN_BYTES(
                            "priority DESC, place") R"())
  RETURNING *),
held AS (
  INSERT INTO jobs SELECT queue, place, joined, 0, $4, attempts + 1, size, weight, priority, false,
                          body, key, reason, record
  FROM taken RETURNING *)
SELECT )" HOLLER_JOB_COLUMNS R"(, priority, key IS NOT NULL FROM held
UNION ALL
SELECT 0, 0, (SELECT * FROM first_due($1)), '', '', -1, false
ORDER BY priority DESC, place)",
                        queue, as_bigint(most.count), as_bigint(most.bytes), session_.broker);
  Claim claim;
  const int count = rows.size() - 1;
  std::size_t bytes = 0;
  for (int row = 0; row < count; ++row) {
    if (rows.number(row, 6) != 0) keyed_.insert(queue);
    if (std::optional<Job> job = job_at(rows, row)) {
      bytes += job->content.size();
      claim.jobs.push_back(std::move(*job));
    } else {
      set_aside(queue, rows.number(row, 0), rows.bytes(row, 4));
    }
  }
  if (claim.jobs.size() == most.count) return claim;
  if (bytes >= most.bytes) {
    session_.notifications.queues.insert(queue);  // Others may have passed over what was only locked.
  } else if (std::ssize(claim.jobs) < count) {
    claim.next_due = now;
  } else if (!rows.is_null(count, 2)) {
    claim.next_due = std::max(now, rows.time(count, 2));
  }
  return claim;
}

void JobTables::set_aside(QueueId queue, store::JobId job, std::string_view record) {
  const Result name = connection_.query("SELECT (SELECT name FROM queues WHERE id = $1)", queue);
  const std::string origin = fmt::format("job {} of queue {}", job, core::quote(name.bytes(0, 0)));
  connection_.send("INSERT INTO damaged (origin, record) VALUES ($1, $2)", origin, record);
  const Settlement removal{.queue = queue, .job = job};
  settle_alike({&removal, 1}, Time());
  if (warn_) warn_(origin + " is damaged, and was set aside in the store's table 'damaged'");
}

void JobTables::settle(std::span<const Settlement> settlements, Time now) {
  // Only among moves does the order matter.
  const auto moves = [](const Settlement& each) { return each.action == Action::kMove; };
  std::vector<Settlement> sorted;
  sorted.reserve(settlements.size());
  std::ranges::remove_copy_if(settlements, std::back_inserter(sorted), moves);
  std::ranges::sort(sorted, {}, manner_of);
  std::ranges::copy_if(settlements, std::back_inserter(sorted), moves);

  const auto differ = [&](const Settlement& a, const Settlement& b) {
    return manner_of(a) != manner_of(b) || (moves(a) && b.job < a.job);
  };
  for (auto first = sorted.begin(); first != sorted.end();) {
    auto end = std::adjacent_find(first, sorted.end(), differ);
    if (end != sorted.end()) ++end;
    settle_alike({first, end}, now);
    first = end;
  }
}

void JobTables::settle_alike(std::span<const Settlement> alike, Time now) {
  Numbers places;
  for (const Settlement& each : alike) places.add(each.job);
  const Settlement& how = alike.front();
  if (how.action == Action::kRemove || how.action == Action::kMove) {
    const QueueId to = how.action == Action::kMove ? how.to : 0;
    connection_.send("SELECT take_out($1, lock_held($1, $2, $3), $4, $5, $6)", how.queue, places,
                     session_.broker, to, how.reason, now);
    note_removal(how.queue, to);
    return;
  }
  const bool is_retry = how.action == Action::kRetry;
  // The statement's snapshot shows these rows, since only this session changes them.
  connection_.send(
      "UPDATE jobs SET holder = 0, due = $4, attempts = attempts - $5 "
      "WHERE ctid = ANY ((SELECT lock_held($1, $2, $3))::tid[])",
      how.queue, places, session_.broker, is_retry ? due_after(connection_, how.delay, now) : 0,
      is_retry ? 0 : 1);
  session_.notifications.queues.insert(how.queue);
}

void JobTables::note_removal(QueueId from, QueueId to) {
  amounts_.erase(from);
  amounts_.erase(to);
  bytes_used_.reset();
  session_.must_await_standbys = true;  // It may have found the jobs gone already.
  if (keyed_.contains(from)) session_.notifications.queues.insert(from);
  if (to != 0) session_.notifications.queues.insert(to);
}

std::vector<Job> JobTables::read(QueueId queue, std::span<const store::JobId> jobs) {
  std::vector<Job> found;
  for (const store::JobId job : jobs) {
    add_sound_jobs(
        connection_.query("SELECT " HOLLER_JOB_COLUMNS " FROM jobs WHERE queue = $1 AND place = $2",
                          queue, job),
        found);
  }
  return found;
}

std::vector<Job> JobTables::peek(QueueId queue, Amount most, Time now) {
  end_delays(queue, now);
  const Result ready = connection_.query(
      "WITH found AS MATERIALIZED (SELECT * FROM jobs "
      "WHERE queue = $1 AND holder = 0 AND due = 0 AND NOT behind "
      "ORDER BY priority DESC, place LIMIT $2) SELECT " HOLLER_JOB_COLUMNS
      ", size FROM " HOLLER_WITHIN_BYTES("priority DESC, place") " ORDER BY priority DESC, place",
      queue, as_bigint(most.count), as_bigint(most.bytes));
  std::vector<Job> jobs;
  add_sound_jobs(ready, jobs);
  for (int row = 0; row < ready.size(); ++row) {
    --most.count;
    most.bytes -= std::min(most.bytes, static_cast<std::size_t>(ready.number(row, 5)));
  }
  if (most.count == 0 || most.bytes == 0) return jobs;
  add_sound_jobs(connection_.query("WITH found AS MATERIALIZED (SELECT * FROM jobs "
                                   "WHERE queue = $1 AND holder = 0 AND (due > 0 OR behind) "
                                   "ORDER BY place LIMIT $2) SELECT " HOLLER_JOB_COLUMNS
                                   " FROM " HOLLER_WITHIN_BYTES("place") " ORDER BY place",
                                   queue, as_bigint(most.count), as_bigint(most.bytes)),
                 jobs);
  return jobs;
}

store::Counts JobTables::counts(QueueId queue, Time now) {
  end_delays(queue, now);
  const Result sums = connection_.query(
      "SELECT sum(jobs - delayed - held)::bigint, sum(delayed)::bigint, sum(held)::bigint "
      "FROM tallies WHERE queue = $1",
      queue);
  const auto sum = [&](int column) { return static_cast<std::uint64_t>(sums.number(0, column)); };
  return {.waiting = sum(0), .delayed = sum(1), .held = sum(2)};
}

store::Amount JobTables::amount_in(QueueId queue) {
  // What was read before the turn may be out of date.
  if (std::exchange(amounts_had_turn_, connection_.has_exclusive_lock()) != connection_.has_exclusive_lock()) {
    amounts_.clear();
  }
  if (const auto found = amounts_.find(queue); found != amounts_.end()) return found->second;
  const Result sums = connection_.query(
      "SELECT sum(jobs)::bigint, sum(weight)::bigint FROM tallies WHERE queue = $1", queue);
  return amounts_[queue] = {static_cast<std::size_t>(sums.number(0, 0)),
                            static_cast<std::size_t>(sums.number(0, 1))};
}

std::size_t JobTables::bytes_used() {
  if (!bytes_used_) {
    bytes_used_ = static_cast<std::size_t>(
        connection_.query("SELECT sum(size + $1 * jobs)::bigint FROM tallies", kBytesPerJobRow)
            .number());
  }
  return *bytes_used_;
}

std::optional<core::Time> JobTables::oldest(QueueId queue) {
  const Result first =
      connection_.query("SELECT joined FROM jobs WHERE queue = $1 ORDER BY place LIMIT 1", queue);
  return first.size() == 0 ? std::nullopt : std::optional(first.time(0, 0));
}

JobTables::Expiry JobTables::expire(QueueId queue, Time cutoff, QueueId to, std::string_view reason,
                                    Time now) {
  const Result done = connection_.query("SELECT * FROM expire($1, $2, $3, $4, $5, $6)", queue,
                                        cutoff, to, reason, now, kJobsPerStep);
  Expiry expiry{.moved = static_cast<std::size_t>(done.number(0, 0))};
  if (!done.is_null(0, 1)) expiry.oldest = done.time(0, 1);
  if (expiry.moved > 0) note_removal(queue, to);
  return expiry;
}

std::size_t JobTables::purge(QueueId queue, Mark before, std::size_t most) {
  const Result step = connection_.query("SELECT " HOLLER_DELETED_AT_ONCE("$1", "holder = 0"), queue,
                                        std::min(most, kJobsPerStep), kBytesDeletedPerStep);
  return move(queue, before, static_cast<std::size_t>(step.number()), 0, Time());
}

std::size_t JobTables::move(QueueId queue, Mark before, std::size_t most, QueueId to, Time now) {
  const Result taken = connection_.query("SELECT take_out($1, lock_unheld($1, $2, $3), $4, '', $5)",
                                         queue, before, std::min(most, kJobsPerStep), to, now);
  note_removal(queue, to);
  return static_cast<std::size_t>(taken.number());
}

JobTables::Mark JobTables::mark() { return connection_.query("SELECT nextval('places')").number(); }

bool JobTables::release_expired_holds() {
  return connection_.query("SELECT end_holds($1)", 5 * kJobsPerStep).number() > 0;
}

bool JobTables::tidy(Time now) {
  save_ids();
  const Result found = connection_.query(R"(
SELECT clear_leftovers(coalesce((
    SELECT min()" HOLLER_DELETED_AT_ONCE("dropped.queue", "true") R"() FROM (
      SELECT queue FROM tallies WHERE NOT EXISTS (SELECT FROM queues WHERE id = queue)
      GROUP BY queue HAVING sum(size) > $3) dropped), $2)),
  (SELECT until FROM publish_ids ORDER BY until LIMIT 1) <= $1,
  (SELECT max(end_delays(queue, $1, $2)) FROM (
    SELECT queue FROM tallies GROUP BY queue HAVING sum(delayed) > 0) with_delays) = $2)",
                                         now, kJobsPerStep, kBytesDeletedPerStep);
  const bool has_old_ids = found.number(0, 1) != 0;
  bool more_ids = false;
  if (has_old_ids) {
    connection_.lock_exclusive();
    more_ids = connection_
                   .query(R"(
WITH gone AS (DELETE FROM publish_ids WHERE ctid = ANY (ARRAY(
  SELECT ctid FROM publish_ids WHERE until <= $1 ORDER BY until LIMIT $2)) RETURNING 1)
SELECT count(*) = $2 FROM gone)",
                          now, kJobsPerStep)
                   .number() != 0;
    known_ids_.clear();
  }
  bytes_used_.reset();
  return release_expired_holds() || more_ids || found.number(0, 0) != 0 || found.number(0, 2) != 0;
}

void JobTables::end_transaction() {
  amounts_.clear();
  bytes_used_.reset();
  expected_ids_.clear();
  known_ids_.clear();
  unsaved_ids_.clear();
}

#undef HOLLER_DELETED_AT_ONCE
#undef HOLLER_JOB_COLUMNS
#undef HOLLER_WITHIN_BYTES

}  // namespace holler::postgres
