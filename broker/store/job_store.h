#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/types.h"

namespace holler::store {

using QueueId = std::int64_t;  // Above 0, unique in the store, and never reused.
using JobId = std::int64_t;    // Opaque; names a job within its queue while it is held.
// Names a job for users. It is above 0, unique in the store and never reused, and stays the same
// across retries, restarts, moves between queues, and export and import.
using LastingId = std::int64_t;

// A message of at least this OwnedMessage::size() is stored once, however many queues take it.
constexpr std::size_t kSharedPayloadBytes = 1024;
// About what each job of such a message takes in addition.
constexpr std::size_t kSharedJobBytes = 128;

struct QueueRecord {
  QueueId id = 0;
  std::string name;          // Unique within its namespace.
  QueueId dead_letters = 0;  // 0 if it has no such queue.
  std::vector<std::string> patterns;
  std::string settings;       // Opaque to the store. The engine puts queue_settings.proto here.
  bool counts_bytes = false;  // The store counts the bytes of its payloads.
  NamespaceId namespace_id = kDefaultNamespace;

  bool operator==(const QueueRecord&) const = default;
};

// Other declarations that the engine stores, such as exchanges and their bindings.
struct Definition {
  std::string key;
  std::string value;
  NamespaceId namespace_id = kDefaultNamespace;

  bool operator==(const Definition&) const = default;
};

struct NewJob {
  QueueId queue = 0;
  const OwnedMessage* message = nullptr;
  std::string_view key;  // Empty if it has none.
  std::uint8_t priority = 0;
  Duration delay{0};
  std::uint32_t attempts = 0;  // For a job from another broker's memory. A shared store ignores it.
};

enum class JobState : std::uint8_t {
  kReady,
  kDelayed,    // Whether or not it is also behind its key.
  kBehindKey,  // An earlier job in its queue has the same key.
  kHeld,
};

struct Job {
  JobId id = 0;
  std::uint32_t attempts = 0;  // How often it has been claimed, this time included.
  OwnedMessage message;
  std::string reason;  // Why it was moved to this queue, if it was.
  Time joined;
  LastingId lasting_id = 0;
  std::string key;
  std::uint8_t priority = 0;
  std::optional<Time> due;  // Set only while it is delayed.
  JobState state = JobState::kReady;
  std::string last_error;
  // Its message was stored once for several queues, so removing it may free little. Only read() is
  // sure to set this.
  bool shares_message = false;
};

struct Settlement {
  enum class Action : std::uint8_t {
    kRemove,
    kRetry,   // It takes its old place once `delay` has passed.
    kReturn,  // It takes its old place now, and the claim does not count.
    kMove,    // It joins the end of queue `to`, as a job appended now would, with `reason`.
  };

  QueueId queue = 0;
  JobId job = 0;
  Action action = Action::kRemove;
  Duration delay{0};
  QueueId to = 0;
  std::string_view reason;
  // With kRetry or kMove it becomes the job's last_error, unless it is empty. Nothing clears that.
  std::string_view error;
};

struct Counts {
  std::uint64_t waiting = 0;  // Those behind another of their key included.
  std::uint64_t delayed = 0;
  std::uint64_t held = 0;

  bool operator==(const Counts&) const = default;
};

struct QueueSummary {
  QueueId queue = 0;
  Counts counts;
  Time oldest;  // As JobStore::oldest().

  bool operator==(const QueueSummary&) const = default;
};

// Queues of jobs. No call's time or memory depends on the length of a queue, beyond a logarithm.
//
// A job can be claimed when it is not held, its delay has passed, and no job that joined the queue
// before it has the same key. Among those, higher priorities go first, and then the oldest. When
// thousands of delays end at once, a store may take several calls to notice them, earliest first.
class JobStore {
 public:
  struct Claim {
    std::vector<Job> jobs;
    // When to ask again, even if nothing changes; it may be now. Empty if there is no such time.
    // Set only when the claim got less than it asked for.
    std::optional<Time> next_due;
  };
  struct Expiry {
    // The earliest time at which a job that is left and not held joined the queue. It is at or
    // before the cutoff while there is more to do.
    std::optional<Time> oldest;
    std::size_t moved = 0;
  };
  // Where a listing continues. Only the store knows what the numbers mean.
  struct Cursor {
    std::int64_t rank = 0;
    std::int64_t position = 0;
  };
  struct Page {
    std::vector<Job> jobs;
    std::optional<Cursor> next;  // Empty after the last page, which may have no jobs.
  };
  // Separates the jobs that have joined any queue so far from later ones.
  using Mark = std::int64_t;

  virtual ~JobStore() = default;

  // Of all namespaces, in the order of their ids.
  virtual std::vector<QueueRecord> queues() = 0;
  // Ignores the record's id and patterns.
  virtual QueueId create_queue(const QueueRecord& queue) = 0;
  // Replaces dead_letters, settings and counts_bytes of the queue with the record's id. If that
  // turns counting on, payload_bytes() may be too low until the queue is next empty.
  virtual void update_queue(const QueueRecord& queue) = 0;
  // The queue and its name are gone at once, held jobs and all. Store::tidy frees the space.
  virtual void drop_queue(QueueId queue) = 0;
  virtual void bind(QueueId queue, std::string_view pattern) = 0;
  virtual void unbind(QueueId queue, std::string_view pattern) = 0;

  // In the order of their namespaces, and then of their keys.
  virtual std::vector<Definition> definitions() = 0;
  // Each replaces the one with its key, or removes it if the value is empty.
  virtual void define(std::span<const Definition> definitions) = 0;

  // Neighbours in `jobs` that point to the same message share it; see kSharedPayloadBytes.
  virtual void append(std::span<const NewJob> jobs, Time now) = 0;
  // Holds the jobs and counts an attempt for each. The count is as durable as any change, and the
  // hold ends when the store is reopened. A damaged job is set aside instead, which frees its key.
  virtual Claim claim(QueueId queue, Amount most, Time now) = 0;
  // Claims one job even if it is delayed or behind its key. That ends its delay, but if it is put
  // back it waits for its key again. Empty if it is not in the queue, is damaged or is already
  // held.
  virtual std::optional<Job> claim_job(QueueId queue, LastingId job, Time now) = 0;
  // Every job must be held.
  virtual void settle(std::span<const Settlement> settlements, Time now) = 0;

  // Held jobs, in the order asked. One that is damaged is left out.
  virtual std::vector<Job> read(QueueId queue, std::span<const JobId> jobs) = 0;
  // Jobs that are not held: first those that could be claimed, in that order, then the others.
  virtual std::vector<Job> peek(QueueId queue, Amount most, Time now) = 0;
  // Empty if it is not in the queue, or is damaged.
  virtual std::optional<Job> find(QueueId queue, LastingId job, Time now) = 0;
  // The job that all others with this key wait for. Empty if no job has the key.
  virtual std::optional<LastingId> first_with_key(QueueId queue, std::string_view key) = 0;
  // The jobs in one state: ready ones in the order of claiming, delayed ones by due time, and the
  // others oldest first. The first page has no cursor. Damaged jobs are left out.
  virtual Page list(QueueId queue, JobState state, std::optional<Cursor> from, Amount most,
                    Time now) = 0;

  virtual Counts counts(QueueId queue, Time now) = 0;
  // For every queue that has jobs, in the order of their ids. Empty queues cost nothing.
  virtual std::vector<QueueSummary> counts_of_all(Time now) = 0;
  // All of counts(), and cheap enough for each message.
  virtual std::uint64_t size(QueueId queue) = 0;
  // Of all payloads in a queue with counts_bytes, and as cheap. Damage may leave it too high until
  // the queue is next empty.
  virtual std::uint64_t payload_bytes(QueueId queue) = 0;

  // When the oldest of its jobs joined it, held and delayed ones included.
  virtual std::optional<Time> oldest(QueueId queue) = 0;

  // These three skip held jobs, and keep the order of those that they move. Each does some
  // milliseconds of work. The last two take up to `most` jobs and return how many, or 0 when done.
  virtual Expiry expire(QueueId queue, Time cutoff, QueueId to, std::string_view reason,
                        Time now) = 0;
  virtual std::size_t purge(QueueId queue, Mark before, std::size_t most) = 0;
  virtual std::size_t move(QueueId queue, Mark before, std::size_t most, QueueId to, Time now) = 0;
  virtual Mark mark() = 0;

  // The ids of publishes, for recognising a repeat.
  virtual bool remembers(std::string_view id, Time now,
                         NamespaceId namespace_id = kDefaultNamespace) = 0;
  virtual void remember(std::string_view id, Time until,
                        NamespaceId namespace_id = kDefaultNamespace) = 0;
};

}  // namespace holler::store
