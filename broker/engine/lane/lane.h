#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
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
    bool needs_stable_routes = false;  // Set while a transaction is routed, which is done twice.
    // This group's read of the feed already serves CatchUp tasks up to this Task::sequence.
    std::uint64_t caught_up_sequence = 0;

    bool has_delivered_enough() const { return bytes_delivered >= kMaxBytes; }
    bool is_enough() const { return bytes_read >= kMaxBytes || jobs_appended >= kMaxJobs; }
  };
  static constexpr std::size_t kMaxBytes = 16 * core::kMiB;
  static constexpr std::size_t kMaxJobs = 65'536;
  static constexpr std::size_t kMaxCommands = 20'000;
  static constexpr Duration kTidyInterval = std::chrono::seconds(1);

  Lane(bool durable, BufferedStore::Opener open, EngineLock* lock,
       const OutputBudget::Room& output_room, core::NamespaceTable& namespaces, Time start)
      : is_durable(durable),
        now(start),
        store(std::move(open), now, durable, lock, namespaces),
        output(output_room, now) {}

  bool may_send_listing() {
    return output.ask(OutputBudget::Use::kAnswers) || output.has_reserve();
  }
  void count_listing(std::size_t bytes) {
    work.bytes_read += bytes;
    output.take(bytes);
  }

  // Lets the store do a step of its housekeeping, and sets when the next is due.
  void tidy_store() {
    next_tidy = now + kTidyInterval;
    const auto tidy = [this](store::Store& each) { return each.tidy(now); };
    if (store.is_usable() && store.call(tidy)) next_tidy = now;
  }
  void shift_clock(Duration step) {
    for (Time* time : {&now, &next_deadline, &next_tidy, &backoff_until}) {
      if (*time != Time::max()) *time += step;
    }
  }

  const bool is_durable;
  Time now;  // It stands still during a group of this lane.
  BufferedStore store;
  OutputBudget output;
  QueueSchedule schedule;
  std::set<Queue*> queues_to_delete;    // See dispatch/auto_delete.h.
  std::set<QueueId> queues_to_report;   // Shared ones whose use has changed. See SharedUsage.
  std::set<QueueId> queues_to_forward;  // Remote ones that may have jobs here.
  Time next_deadline = Time::max();     // No held job has an earlier deadline.
  Time next_tidy = now + kTidyInterval;
  Time backoff_until;  // After a disk error, the queues are not served until then.
  Work work;
  Events events;  // Released when the group has been committed.
};

// One T for each lane.
template <class T>
struct PerLane {
  T& operator[](const Lane& lane) { return lane.is_durable ? durable : memory; }
  const T& operator[](const Lane& lane) const { return lane.is_durable ? durable : memory; }

  T memory;
  T durable;
};

// Room that a message needs, and that a store or its namespace does not have. See namespace_caps.h.
struct Shortage {
  Lane* lane = nullptr;
  std::size_t bytes = 0;
  const core::Namespace* capped = nullptr;  // Null if it is the store that is full.
  bool replaces = false;                    // Storing the message removes another.
};

// Why a command, or one message of it, cannot be finished now. It is empty on success.
struct Obstacle {
  enum class Retry : std::uint8_t {
    kNever,
    kNextGroup,
    kAfterDelay,  // It runs again after a short delay.
    kInDurableLane,
    kInMemoryLane,
    kWithOutputBudget,
    kAfterPeers,  // Once Task::until holds.
    kInNewRound,  // Once other brokers have been asked about this entry.
  };

  Refusal refusal;
  std::optional<Shortage> shortage;  // It is refused only for want of this room.
  bool is_too_large = false;         // It is refused because no store in memory could ever hold it.
  Retry retry = Retry::kNever;       // It is not refused, but must run again.

  explicit operator bool() const { return refusal || retry != Retry::kNever; }
};

}  // namespace holler::engine
