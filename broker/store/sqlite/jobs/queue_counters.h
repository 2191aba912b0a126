#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/database.h"

namespace holler::sqlite {

struct QueueCounts {
  std::int64_t jobs = 0;
  std::int64_t delayed = 0;
  std::int64_t held = 0;  // Not saved, as holds end when the store is reopened.
};

// The numbers that change with every job. They are kept in memory, and those that have changed are
// saved once a commit. Of the calls for each job, none visits every queue. An unknown queue throws
// std::out_of_range.
class QueueCounters {
 public:
  explicit QueueCounters(Database& database) : database_(database) {}

  // Discards whatever has not been committed.
  void load();
  void save();

  void add_queue(store::QueueId queue, store::NamespaceId namespace_id, bool counts_bytes);
  // Its jobs are still counted until they are deleted, but their bytes are not.
  void drop_queue(store::QueueId queue);
  bool is_dropped(store::QueueId queue) const { return queues_.at(queue).dropped; }
  void erase_queue(store::QueueId queue);

  const QueueCounts& counts(store::QueueId queue) const { return queues_.at(queue).counts; }
  QueueCounts& change(store::QueueId queue) { return touch(queue).counts; }

  bool counts_bytes(store::QueueId queue) const { return queues_.at(queue).counts_bytes; }
  void set_counts_bytes(store::QueueId queue, bool counts_bytes);
  std::int64_t payload_bytes(store::QueueId queue) const { return queues_.at(queue).payload_bytes; }
  // The sum never goes below 0, and is 0 if the queue has no jobs.
  void add_payload_bytes(store::QueueId queue, std::int64_t bytes);

  store::NamespaceId namespace_of(store::QueueId queue) const {
    return queues_.at(queue).namespace_id;
  }
  // Dropped ones included. It visits every queue.
  std::vector<store::QueueId> queues_in(store::NamespaceId namespace_id) const;

  // When to look for delays that have ended in a queue. Too early does no harm.
  static constexpr core::Time kNever = core::Time::max();
  core::Time wake_time(store::QueueId queue) const { return queues_.at(queue).wake_time; }
  void set_wake_time(store::QueueId queue, core::Time time);
  std::optional<store::QueueId> first_to_wake(core::Time now) const;

  // A position orders a job within its queue. Each job that joins any queue takes the next one.
  std::int64_t next_position() const { return next_position_; }
  // Returns the first of them.
  std::int64_t take_positions(std::int64_t count);

 private:
  struct Queue {
    store::NamespaceId namespace_id = store::kDefaultNamespace;
    QueueCounts counts;
    std::int64_t payload_bytes = 0;
    core::Time wake_time = kNever;
    bool counts_bytes = false;
    bool dropped = false;
  };

  Queue& touch(store::QueueId queue);

  Database& database_;
  std::unordered_map<store::QueueId, Queue> queues_;
  std::set<store::QueueId> changed_;
  std::set<std::pair<core::Time, store::QueueId>> wake_order_;
  std::int64_t next_position_ = 0;
  bool positions_taken_ = false;

  Statement load_queues_{
      database_, "SELECT id, namespace, jobs, delayed, weight, weighed, name IS NULL FROM queues"};
  Statement load_held_{
      database_,
      "SELECT queue, sum(count) FROM runs INDEXED BY held_runs WHERE state = 2 GROUP BY queue"};
  Statement save_queue_{database_,
                        "UPDATE queues SET jobs = ?, delayed = ?, weight = ? WHERE id = ?"};
  Statement load_position_{database_, "SELECT place FROM next_place"};
  Statement save_position_{database_, "UPDATE next_place SET place = ?"};
};

}  // namespace holler::sqlite
