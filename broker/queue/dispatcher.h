#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/queue/catalog.h"

namespace holler::queue {

struct Worker;

struct Consumer {
  Worker* worker = nullptr;
  Queue* queue = nullptr;
  core::Tag tag = core::kUntagged;
  std::size_t prefetch = 1;
  std::size_t held = 0;
};

// A client that consumes, or still holds jobs.
struct Worker {
  struct Held {
    Queue* queue;
    Consumer* consumer;  // Null once that is cancelled.
    JobId job;
    std::uint32_t attempt;
    Time deadline;
  };

  core::ClientId id = 0;
  std::list<Consumer> consumers;
  std::map<DeliveryId, Held> held;
  std::size_t undrained = 0;
  std::optional<Time> paused_since;
  bool alone = false;  // It holds a last attempt, and may get nothing else.
  bool woken = false;
};

inline bool is_last_attempt(const Queue& queue, std::uint32_t attempt) {
  return attempt > 1 && attempt == queue.policy.attempts;
}

// The reason, if any, as the header that dead letters carry.
Content with_reason(Job job);

// Hands jobs to consumers in turn, and takes them back: by verdict, deadline or departure.
class Dispatcher {
 public:
  // A worker gets no more jobs while `window` bytes of them have not left the broker.
  Dispatcher(Events& events, const Time& now, std::size_t window, const Caps& caps);

  core::Refusal consume(core::ClientId client, Queue& queue, const Consume& order);
  core::Refusal cancel(core::ClientId client, Queue& queue, core::Tag tag);
  core::Refusal settle(core::ClientId client, const Settle& order);
  void restrict(core::ClientId client, const Restrict& order);
  void drained(core::ClientId client, std::size_t bytes);
  void set_paused(core::ClientId client, bool paused);
  void leave(core::ClientId client, const Leave& order);

  // Jobs have joined the queue, or have left it while nobody held them.
  void note_jobs(Queue& queue);
  void note_removal(Queue& queue);
  // It is about to be dropped.
  void forget(Queue& queue);
  void committed();
  // After a rollback: reloads the catalog, and returns to the holds of the last commit.
  void reload(Catalog& catalog);

  void dispatch();
  Time next_alarm() const;
  std::size_t held_count() const { return held_count_; }

 private:
  static constexpr std::string_view kOutOfAttempts = "attempts";

  using HeldJob = std::map<DeliveryId, Worker::Held>::iterator;

  // A hold, in terms that outlast a reload.
  struct HoldRecord {
    core::ClientId client;
    DeliveryId delivery;
    const Vault* vault;
    QueueId queue;
    std::optional<core::Tag> consumer;
    Worker::Held held;
  };

  void record(const Worker& worker, HeldJob job);
  void restore_holds(Catalog& catalog);
  void hold(Worker& worker, DeliveryId delivery, const Worker::Held& held);
  Worker* find(core::ClientId client);
  void attach(Worker& worker, Queue& queue, core::Tag tag, std::size_t prefetch);
  void detach(Consumer& consumer);
  void wake(Queue& queue);
  void wake(Worker& worker);
  void set_alarm(Queue& queue, Time time);
  void set_wants_idle_worker(Queue& queue, bool wants);

  HeldJob let_go(Worker& worker, HeldJob job, Settlement settlement);
  HeldJob remove(Worker& worker, HeldJob job);
  HeldJob retry(Worker& worker, HeldJob job, std::optional<Duration> delay);
  void apply(Queue& queue, Settlement settlement);
  void enforce_deadlines();

  void serve(Queue& queue);
  void expire(Queue& queue);
  void deal(Queue& queue, Amount room);
  bool can_take(const Consumer& consumer) const;
  Amount room_in(const Queue& queue) const;
  Consumer* next_in_turn(Queue& queue, bool must_be_idle);
  void hand_out(Consumer& consumer, Job job);

  Events& events_;
  const Time& now_;
  const std::size_t window_;
  const Caps caps_;
  std::unordered_map<core::ClientId, Worker> workers_;
  std::deque<Queue*> woken_queues_;
  std::vector<core::ClientId> woken_workers_;
  std::set<std::pair<Time, Queue*>> alarms_;
  Time next_deadline_ = Time::max();
  DeliveryId last_delivery_;
  DeliveryId last_committed_ = 0;
  std::vector<HoldRecord> to_restore_;  // Committed holds that have ended since.
  std::size_t consumer_count_ = 0;
  std::size_t held_count_ = 0;
  std::size_t idle_workers_wanted_ = 0;
  std::size_t bytes_dealt_ = 0;  // In this call of dispatch().
};

}  // namespace holler::queue
