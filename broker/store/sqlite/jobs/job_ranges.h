#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/jobs/queue_counters.h"

namespace holler::sqlite {

// Jobs at consecutive positions of a queue that differ only in their messages: a row of the table
// `runs`. Jobs that arrive together share a range, and it is split when they are treated
// differently. Of the jobs with one key, the first is alone in its range.
struct JobRange {
  enum class State : std::uint8_t { kFree = 0, kBehindKey = 1, kHeld = 2 };
  static constexpr core::Time kNotDelayed{};

  store::QueueId queue = 0;
  std::int64_t last = 0;  // The position of its last job. A job's position is its JobId.
  std::int64_t count = 0;
  State state = State::kFree;
  std::int64_t priority = 0;
  std::int64_t attempts = 0;
  core::Time joined;
  core::Time due = kNotDelayed;
  // A job's position less its LastingId, which is the position that it was appended at.
  std::int64_t shift = 0;
  std::string key;
  std::string reason;
  std::string error;
  // The stored checksum of the priority, attempts, times, key, reason and error, XOR the true one.
  // It is written back with the range, so damaged jobs stay damaged wherever they are moved.
  std::uint32_t damage = 0;

  std::int64_t first() const { return last - count + 1; }
  store::LastingId first_id() const { return first() - shift; }
  store::LastingId last_id() const { return last - shift; }
  JobRange slice(std::int64_t from, std::int64_t length) const;
  // The job at `position`.
  store::Job job(std::int64_t position, core::OwnedMessage message) const;
};

// The order and state of every job, in the tables `runs` and `job_keys`. The second has a row for
// each range with a key, which gives the order of that key. It keeps the queues' counts up to date.
//
// To change jobs, cut() them out of their range, and then call one of put(), release() or remove().
class JobRanges {
 public:
  // It returns whether to go on, and must not change the tables.
  using Visitor = std::function<bool(const JobRange&)>;

  JobRanges(Database& database, QueueCounters& counters)
      : database_(database), counters_(counters) {}

  std::optional<JobRange> first_ready(store::QueueId queue) {
    return one(ready_.query(queue, INT64_MAX));
  }
  // The first range that ends at `position` or later.
  std::optional<JobRange> from(store::QueueId queue, std::int64_t position) {
    return one(from_.query(queue, position));
  }
  std::optional<JobRange> unheld_from(store::QueueId queue, std::int64_t position) {
    return one(unheld_from_.query(queue, position));
  }
  std::optional<JobRange> containing(store::QueueId queue, store::LastingId job);
  std::optional<JobRange> first_with_key(store::QueueId queue, std::string_view key);
  // The oldest range of the first queue after `queue` that has jobs.
  std::optional<JobRange> first_of_next_queue(store::QueueId queue) {
    return one(next_queue_.query(queue));
  }
  std::optional<core::Time> next_due(store::QueueId queue);

  // Visits the ranges in one state, in the order of JobStore::list(). The first may be a slice.
  void each(store::QueueId queue, store::JobState state,
            std::optional<store::JobStore::Cursor> from, const Visitor& visit);
  // Where each() would start with this range.
  static store::JobStore::Cursor cursor_at(const JobRange& range, store::JobState state);
  // Visits those that are delayed or behind their key, oldest first.
  void each_not_ready(store::QueueId queue, const Visitor& visit) {
    visit_all(not_ready_.query(queue), visit);
  }

  // Adds jobs that are new to their queue.
  void add(const JobRange& range);
  // Takes `count` jobs out of a stored range, starting at position `first`.
  JobRange cut(const JobRange& range, std::int64_t first, std::int64_t count);
  // Stores the range in the state that it has.
  void put(const JobRange& range);
  // Stores it as not held: free, or behind the earlier jobs with its key.
  void release(JobRange range);
  // Its jobs have left the queue, which may free the next job with their key.
  void remove(const JobRange& range);

  // Ends the delay of up to `most` ranges that are due, earliest first, and returns how many.
  std::int64_t wake(store::QueueId queue, core::Time now, std::int64_t most);
  // Changes no counts, so QueueCounters::load() must follow.
  void end_holds();

 private:
  static std::string select(std::string_view rest);
  JobRange read(const Rows& rows) const;
  std::optional<JobRange> one(Rows rows) const;
  // Returns whether it reached the end.
  bool visit_all(Rows rows, const Visitor& visit) const;
  void insert(const JobRange& range);
  void add_to_counts(const JobRange& range, std::int64_t jobs);
  void add_key(const JobRange& range);
  void unblock_first(store::QueueId queue, std::string_view key);

  Database& database_;
  QueueCounters& counters_;

  Statement ready_{database_,
                   select("INDEXED BY ready_runs WHERE queue = ? AND state = 0 AND due = 0 "
                          "AND priority < ? ORDER BY priority DESC, last")};
  Statement ready_at_priority_{database_,
                               select("INDEXED BY ready_runs WHERE queue = ? AND state = 0 AND "
                                      "due = 0 AND priority = ? AND last >= ? ORDER BY last")};
  Statement delayed_{database_, select("INDEXED BY delayed_runs WHERE queue = ? AND due <> 0 "
                                       "AND due > ? ORDER BY due, last")};
  Statement delayed_until_{database_, select("INDEXED BY delayed_runs WHERE queue = ? AND due <> 0 "
                                             "AND due = ? AND last >= ? ORDER BY last")};
  Statement blocked_{database_, select("INDEXED BY blocked_runs WHERE queue = ? AND state = 1 "
                                       "AND due = 0 AND last >= ? ORDER BY last")};
  Statement held_{database_, select("INDEXED BY held_runs WHERE queue = ? AND state = 2 "
                                    "AND last >= ? ORDER BY last")};
  Statement not_ready_{database_,
                       select("WHERE queue = ? AND (state = 1 OR due <> 0) ORDER BY last")};
  Statement from_{database_, select("WHERE queue = ? AND last >= ? ORDER BY last")};
  Statement unheld_from_{database_,
                         select("WHERE queue = ? AND last >= ? AND state <> 2 ORDER BY last")};
  Statement moved_from_{database_, select("INDEXED BY moved_runs WHERE queue = ? AND shift <> 0 "
                                          "AND last - shift >= ? ORDER BY last - shift")};
  Statement next_queue_{database_, select("WHERE queue > ? ORDER BY queue, last")};

  Statement insert_{database_,
                    "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"};
  Statement shorten_{database_,
                     "UPDATE runs SET count = ?, extent_sum = ? WHERE queue = ? AND last = ?"};
  Statement wake_{database_,
                  "UPDATE runs SET due = 0, detail_sum = ? WHERE queue = ? AND last = ?"};
  Statement erase_{database_, "DELETE FROM runs WHERE queue = ? AND last = ?"};
  Statement any_held_{database_, "SELECT 1 FROM runs INDEXED BY held_runs WHERE state = 2"};
  // JobStore::claim_job() may have held a job that is not the first with its key.
  Statement end_holds_{database_,
                       "UPDATE runs INDEXED BY held_runs SET state = EXISTS (SELECT 1 FROM "
                       "job_keys k WHERE k.queue = runs.queue AND k.key = runs.key AND "
                       "k.place < runs.last) WHERE state = 2"};

  Statement first_of_key_{database_,
                          "SELECT place FROM job_keys WHERE queue = ? AND key = ? ORDER BY place"};
  Statement add_key_{database_, "INSERT INTO job_keys VALUES (?, ?, ?)"};
  Statement erase_key_{database_, "DELETE FROM job_keys WHERE queue = ? AND key = ? AND place = ?"};
  Statement erase_any_key_{database_,
                           "DELETE FROM job_keys WHERE queue = ? AND place = ? RETURNING key"};
};

}  // namespace holler::sqlite
