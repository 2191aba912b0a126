#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "broker/engine/api/events.h"
#include "broker/engine/lane/buffered_store.h"
#include "broker/engine/lane/output_budget.h"
#include "broker/engine/lane/queue_schedule.h"

namespace holler::engine {

// The engine has two lanes, one for each store, so that queues in memory never wait for a disk. A
// lane runs commands in groups, and each group is one commit.
//
// The memory lane never calls the durable store, and is never rolled back. The durable lane may use
// the memory store, but puts off changes to it until its own commit has succeeded.
struct Lane {
  // What the current group has done so far. A limit on each keeps a commit short and small.
  struct Work {
    std::size_t bytes_delivered = 0;
    std::size_t bytes_read = 0;
    std::size_t jobs_appended = 0;
    std::size_t live_bytes = 0;        // Of dead letters that were published to topics.
    bool needs_stable_routes = false;  // While it routes a transaction, which it does twice.

    bool has_delivered_enough() const { return bytes_delivered >= kMaxBytes; }
    bool is_enough() const { return bytes_read >= kMaxBytes || jobs_appended >= kMaxJobs; }
  };
  static constexpr std::size_t kMaxBytes = 16 * core::kMiB;
  static constexpr std::size_t kMaxJobs = 65'536;
  static constexpr std::size_t kMaxCommands = 20'000;
  static constexpr Duration kTidyInterval = std::chrono::seconds(1);

  struct Setup {
    BufferedStore::Opener open;
    bool is_durable = false;
    EngineLock* lock = nullptr;
    OutputBudget::Measure output;
    OutputBudget::Measure output_with_reserve;
  };

  Lane(Setup setup, Time start)
      : is_durable(setup.is_durable),
        now(start),
        store(std::move(setup.open), now, is_durable, setup.lock),
        output(std::move(setup.output), std::move(setup.output_with_reserve), now) {}

  const bool is_durable;
  Time now;  // It stands still during a group of this lane.
  BufferedStore store;
  OutputBudget output;
  QueueSchedule schedule;
  Work work;
  Events events;  // Released when the group has been committed.
};

// One T for each lane.
template <class T>
class PerLane {
 public:
  T& operator[](const Lane& lane) { return values_[lane.is_durable ? 1 : 0]; }
  const T& operator[](const Lane& lane) const { return values_[lane.is_durable ? 1 : 0]; }

 private:
  std::array<T, 2> values_{};
};

// Room that a message needs, and that a store does not have.
struct Shortage {
  Lane* lane = nullptr;
  std::size_t bytes = 0;
};

}  // namespace holler::engine
