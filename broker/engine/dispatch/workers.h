#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "broker/engine/api/jobs.h"
#include "broker/engine/api/limits.h"
#include "broker/engine/dispatch/queue_homes.h"
#include "broker/engine/dispatch/shared_priorities.h"
#include "broker/engine/lane/queue.h"

namespace holler::engine {

struct Worker;

// One worker's standing request for the jobs of one queue.
struct Consumer {
  Worker* worker = nullptr;
  Queue* queue = nullptr;
  core::Tag tag = core::kUntagged;
  std::size_t prefetch = 1;
  std::size_t held = 0;
  ScopeId scope = 0;
  bool no_ack = false;
  bool exclusive = false;
  bool is_closing = false;  // Its client has asked to close it, and it gets no more jobs.
  Consume::Kind kind = Consume::Kind::kPlain;
  std::int32_t priority = 0;
  // In the first consumer of each lower priority: whose turn it is, counted from this one.
  std::size_t next_of_priority = 0;
  std::optional<Duration> deadline;
  // Describes who claims. One connection may claim for many users in turn.
  std::shared_ptr<const std::string> claimant;
  Time since;
  Activity activity;
};

// Counts a job for a queue, and for its consumer if that is not null.
void count_activity(const Worker& worker, Queue& queue, Consumer* consumer,
                    std::uint64_t Activity::* total);

// A job that has been delivered and not yet settled.
struct HeldJob {
  // Takes what it needs of its consumer, or of none after a Get, and starts its deadline.
  void start(Consumer* taker);
  void restart_deadline() {
    deadline = time_to_settle == Duration(0) ? Time::max() : queue->lane->now + time_to_settle;
  }

  Queue* queue = nullptr;
  Consumer* consumer = nullptr;  // Null for a Get, or once the consumer is cancelled.
  JobId job = 0;
  LastingId lasting_id = 0;
  std::uint32_t attempt = 0;
  std::uint32_t bytes = 0;  // Of its payload.
  // As its worker was told, even if the queue's setting has changed since.
  Duration time_to_settle{0};
  Time deadline;
  ScopeId scope = 0;
  bool was_fetched = false;         // By a Get, which no prefetch limits.
  bool may_not_be_settled = false;  // A publish that its ack may depend on has failed.
  bool is_settling = false;         // It will be settled when the durable lane has committed.
  bool runs_alone = false;          // See last_attempt.h.
  bool closes_scope_at_deadline = false;
  bool is_detached = false;                     // It stays held when its client leaves.
  std::shared_ptr<const std::string> claimant;  // Set if it was claimed on this broker.
};

// A client that consumes, or still holds jobs.
struct Worker {
  using HeldJobs = std::map<DeliveryId, HeldJob>;
  struct ScopeLimit {
    std::size_t prefetch = 0;
    std::size_t held = 0;
  };

  // Null if the scope has none.
  ScopeLimit* limit_of(ScopeId scope) {
    const auto found = limits.find(scope);
    return found == limits.end() ? nullptr : &found->second;
  }

  bool has_detached_jobs() const {
    return std::ranges::any_of(held, [](const auto& each) { return each.second.is_detached; });
  }

  ClientId id = 0;
  // Set once it has a consumer or a replay that a change of rights could end.
  std::optional<UserPtr> user;
  std::string description;  // For listings of jobs. Empty for another broker's client.
  std::list<Consumer> consumers;
  HeldJobs held;
  std::map<ScopeId, ScopeLimit> limits;
  // Jobs of its scopes that have gone back to their queues without its knowledge.
  std::map<DeliveryId, ScopeId> requeued;
  std::size_t unsent_bytes = 0;  // Bytes of deliveries that have not left the broker.
  std::optional<Time> paused_since;
  bool holds_job_alone = false;  // It then gets no other job.
  bool has_left = false;         // It remains only for its detached jobs.
  bool has_new_capacity = false;
};

// Who consumes which queue, who holds which job, and how many more each may take. It is shared by
// both lanes, and calls no store.
class Workers {
 public:
  using Iterator = Worker::HeldJobs::iterator;

  // A worker gets no more jobs while `window` bytes of them have not left the broker.
  Workers(std::size_t window, const Caps& caps, Time now);

  // It must be set before there is any remote queue.
  void set_homes(QueueHomes& homes) { homes_ = &homes; }
  QueueHomes& homes() const { return *homes_; }
  SharedPriorities& priorities() { return priorities_; }
  const SharedPriorities& priorities() const { return priorities_; }

  Worker* find(ClientId client);
  Worker& find_or_add(ClientId client);
  std::unordered_map<ClientId, Worker>& all() { return workers_; }
  // Does nothing if it still holds jobs, as it can after a rollback.
  void erase(const Worker& worker);
  // Whether the client has consumers or held jobs in this lane, in one scope or in any.
  bool uses(ClientId client, const Lane& lane, std::optional<ScopeId> scope);

  // Whether a rollback would give durable jobs back to the client.
  bool has_uncommitted_releases(ClientId client) const {
    return clients_with_ended_holds_.contains(client);
  }

  Consumer* find_consumer(ClientId client, const Queue& queue, core::Tag tag);
  Refusal add_consumer(ClientId client, Queue& queue, const Consume& command);
  Refusal cancel(ClientId client, Queue& queue, core::Tag tag);
  // For a close that cannot run yet. With no scope, it is for all of them.
  void stop_deliveries(ClientId client, std::optional<ScopeId> scope);
  // From now on, no worker gets a job to hold, even one on another broker. Returns how many are
  // held.
  std::size_t begin_stop(const BeginStop& command);
  bool may_detach() const { return may_detach_; }
  // The clients that had left, and whose last detached jobs have now gone too.
  std::vector<ClientId> take_finished() { return std::exchange(finished_, {}); }
  bool gets_no_more_jobs(const Consumer& consumer) const;
  void remove_consumer(Consumer& consumer);
  void end_consumer(Consumer& consumer, ConsumerEnded why);
  // Ends the queue's consumers, and sends each `why`. That does not auto-delete the queue.
  void end_consumers(Queue& queue, const ConsumerEnded& why);
  void end_forbidden_consumers(ClientId client,
                               const std::function<bool(const Queue&)>& is_forbidden);
  // The queue is about to be dropped.
  void forget(Queue& queue, const ConsumerEnded& why);

  Refusal set_prefetch(ClientId client, const SetPrefetch& command);
  void note_written(ClientId client, std::size_t bytes);
  void set_paused(ClientId client, bool paused, Time now);
  // How many more jobs it may hold.
  static std::size_t credit_of(const Consumer& consumer);
  std::size_t window_left(const Worker& worker) const { return window_ - worker.unsent_bytes; }
  bool is_window_full(const Worker& worker) const { return worker.unsent_bytes >= window_; }
  bool is_window_filling(const Worker& worker) const { return worker.unsent_bytes >= window_ / 2; }
  bool can_take(const Consumer& consumer) const;
  // While the transport to other brokers is full, their clients get no jobs.
  void set_transport_full(bool is_full);
  bool is_transport_full() const { return is_transport_full_; }
  // While a queue's next job is a last attempt, its workers get no other jobs, until one is idle.
  void set_wants_idle_worker(Queue& queue, bool wants);
  // Jobs have been moved or removed directly in the store, and not by settling them.
  void note_changed_in_store(Queue& queue);

  DeliveryId next_delivery() { return ++last_delivery_; }
  void hold(Worker& worker, DeliveryId delivery, const HeldJob& job);
  // Returns the next one.
  Iterator release(Worker& worker, Iterator job);
  std::size_t held_count() const { return held_count_; }
  // Sets the holder of each held job that a client of this broker has.
  void name_holders(NamespaceIndex ns, std::vector<JobInfo>& jobs) const;
  // Those that are clients of this broker. The rows have no broker.
  static ConsumerListing list_consumers(const Queue& queue);
  // How many more jobs all workers together may hold.
  std::size_t holds_left() const {
    return caps_.held_jobs - std::min(caps_.held_jobs, held_count_);
  }

  // Wakes the queues of the workers that can take more than before.
  void wake_queues();
  bool has_new_capacity() const { return !with_new_capacity_.empty(); }

  // These three are for the durable lane. A rollback undoes the deliveries since the last commit
  // before the catalog is read again. Afterwards it restores the holds that the group had ended.
  void committed();
  void undo_deliveries();
  void restore_holds(const std::function<Queue*(QueueId)>& find_queue);

  void shift_timers(Duration step);

 private:
  // A hold that has ended since the last commit. It has ids, as its queue and consumer may go.
  struct EndedHold {
    ClientId client;
    DeliveryId delivery;
    QueueId queue;
    std::optional<core::Tag> consumer;
    HeldJob job;
  };

  void note_new_capacity(Worker& worker);
  void note_priority(const Consumer& consumer);

  const std::size_t window_;
  const Caps caps_;
  std::unordered_map<ClientId, Worker> workers_;
  std::vector<ClientId> with_new_capacity_;
  DeliveryId last_delivery_;
  DeliveryId last_committed_delivery_ = 0;
  std::vector<EndedHold> ended_holds_;
  std::unordered_set<ClientId> clients_with_ended_holds_;
  std::size_t consumer_count_ = 0;
  std::size_t held_count_ = 0;
  std::size_t idle_workers_wanted_ = 0;
  QueueHomes* homes_ = nullptr;
  bool is_transport_full_ = false;
  bool is_stopping_ = false;
  bool may_detach_ = true;
  std::vector<ClientId> finished_;
  SharedPriorities priorities_;
};

}  // namespace holler::engine
