#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/catalog.h"
#include "broker/store/sqlite/database.h"

namespace holler::sqlite {

// Jobs in consecutive places of a queue that differ only in their messages. Jobs that arrive
// together share one, so that most cost no row but their message's. A job with a key is alone.
struct Run {
  enum class State : std::uint8_t { kFree = 0, kBehindKey = 1, kHeld = 2 };
  static constexpr core::Time kNotDelayed{};

  store::QueueId queue = 0;
  std::int64_t last = 0;  // The place of its last job. A job's place is its JobId.
  std::int64_t count = 0;
  State state = State::kFree;
  std::int64_t priority = 0;
  std::int64_t attempts = 0;
  core::Time joined;
  core::Time due = kNotDelayed;
  // A job's place less the id of its message, which stays where it is when the job moves.
  std::int64_t shift = 0;
  std::string key;
  std::string reason;
  // The bits by which the checksum of the priority, attempts, times, key and reason is wrong. They
  // stay wrong wherever the jobs go.
  std::uint32_t damage = 0;

  std::int64_t first() const { return last - count + 1; }
  std::int64_t first_message() const { return first() - shift; }
};

// The order and state of every job. It keeps the Catalog's counts true.
class Runs {
 public:
  static constexpr std::string_view kSchema = R"(
CREATE TABLE runs (
  queue INTEGER NOT NULL,
  last INTEGER NOT NULL,
  count INTEGER NOT NULL,
  state INTEGER NOT NULL,
  priority INTEGER NOT NULL,
  attempts INTEGER NOT NULL,
  joined INTEGER NOT NULL,
  due INTEGER NOT NULL,
  shift INTEGER NOT NULL,
  key BLOB NOT NULL,
  reason BLOB NOT NULL,
  detail_sum INTEGER NOT NULL,
  extent_sum INTEGER NOT NULL,
  PRIMARY KEY (queue, last)) WITHOUT ROWID;
CREATE INDEX ready_runs ON runs (queue, priority DESC, last) WHERE state = 0 AND due = 0;
CREATE INDEX delayed_runs ON runs (queue, due, last) WHERE due <> 0;
CREATE INDEX held_runs ON runs (queue, last) WHERE state = 2;
CREATE TABLE job_keys (
  queue INTEGER NOT NULL,
  key BLOB NOT NULL,
  place INTEGER NOT NULL,
  PRIMARY KEY (queue, key, place)) WITHOUT ROWID;
)";

  // Which runs of a queue to read, and in what order.
  enum class View : std::uint8_t {
    kReady,     // Those that can be claimed, in that order.
    kNotReady,  // The others that are not held, oldest first.
  };

  Runs(Database& database, Catalog& catalog) : database_(database), catalog_(catalog) {}

  // Calls `visit`, which changes nothing, with each run until it returns false.
  template <class Visit>
  void each(store::QueueId queue, View view, Visit visit) {
    Rows rows = (view == View::kReady ? ready_ : not_ready_).query(queue);
    while (rows.next() && visit(read(rows))) {
    }
  }
  std::optional<Run> first_ready(store::QueueId queue) { return one(ready_.query(queue)); }
  // The first run that ends at `place` or later.
  std::optional<Run> from(store::QueueId queue, std::int64_t place) {
    return one(from_.query(queue, place));
  }
  std::optional<Run> unheld_from(store::QueueId queue, std::int64_t place) {
    return one(unheld_from_.query(queue, place));
  }
  std::optional<core::Time> next_due(store::QueueId queue);

  // Adds jobs that are new to their queue, behind any others with their key.
  void join(Run run);
  // Takes `count` jobs out of a stored run, starting at `first`. Either put() or leave() follows.
  Run cut(const Run& run, std::int64_t first, std::int64_t count);
  void put(const Run& run);
  // Gives the next job with the same key its turn.
  void leave(const Run& run);

  // Ends the delay of up to `most` runs that are due, earliest first, and returns how many.
  std::int64_t wake(store::QueueId queue, core::Time now, std::int64_t most);
  void end_holds();
  // The Catalog does not store that count.
  void count_holds();

 private:
  Run read(const Rows& rows) const;
  std::optional<Run> one(Rows rows) const;
  static std::string select(std::string_view rest);
  void insert(const Run& run);
  void count_in(const Run& run, std::int64_t jobs);
  void give_turn(store::QueueId queue, std::string_view key);

  Database& database_;
  Catalog& catalog_;

  Statement ready_{database_, select("INDEXED BY ready_runs WHERE queue = ? AND state = 0 "
                                     "AND due = 0 ORDER BY priority DESC, last")};
  Statement not_ready_{database_,
                       select("WHERE queue = ? AND (state = 1 OR due <> 0) ORDER BY last")};
  Statement from_{database_, select("WHERE queue = ? AND last >= ? ORDER BY last")};
  Statement unheld_from_{database_,
                         select("WHERE queue = ? AND last >= ? AND state <> 2 ORDER BY last")};
  Statement first_due_{database_, select("INDEXED BY delayed_runs WHERE queue = ? AND due <> 0 "
                                         "ORDER BY due, last")};
  Statement wake_{database_,
                  "UPDATE runs SET due = 0, detail_sum = ? WHERE queue = ? AND last = ?"};
  Statement insert_{database_, "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"};
  Statement shorten_{database_,
                     "UPDATE runs SET count = ?, extent_sum = ? WHERE queue = ? AND last = ?"};
  Statement erase_{database_, "DELETE FROM runs WHERE queue = ? AND last = ?"};
  Statement any_held_{database_, "SELECT 1 FROM runs INDEXED BY held_runs WHERE state = 2"};
  Statement holds_{
      database_,
      "SELECT queue, sum(count) FROM runs INDEXED BY held_runs WHERE state = 2 GROUP BY queue"};
  Statement end_holds_{database_, "UPDATE runs INDEXED BY held_runs SET state = 0 WHERE state = 2"};

  Statement first_of_key_{database_,
                          "SELECT place FROM job_keys WHERE queue = ? AND key = ? ORDER BY place"};
  Statement add_key_{database_, "INSERT INTO job_keys VALUES (?, ?, ?)"};
  Statement erase_key_{database_, "DELETE FROM job_keys WHERE queue = ? AND key = ? AND place = ?"};
  Statement erase_any_key_{database_,
                           "DELETE FROM job_keys WHERE queue = ? AND place = ? RETURNING key"};
  Statement unblock_{database_,
                     "UPDATE runs SET state = 0 WHERE queue = ? AND last = ? AND state = 1"};
};

}  // namespace holler::sqlite
