#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/engine/catalog/catalog.h"
#include "broker/engine/output_room.h"

namespace holler::engine {

struct Worker;

struct Consumer {
  Worker* worker = nullptr;
  Queue* queue = nullptr;
  core::Tag tag = core::kUntagged;
  std::size_t prefetch = 1;
  std::size_t held = 0;
  ChannelId channel = 0;
  bool no_ack = false;
  bool exclusive = false;
};

// A job on its way to a dead-letter exchange. The store holds it until it is released.
struct DeadLetter {
  Queue* queue = nullptr;
  JobId job = 0;
  std::size_t bytes = 0;
  Death::Reason reason = Death::Reason::kRejected;
  std::optional<OwnedMessage> content;  // None if it is still to be read.
  bool was_stuck = false;
};

// A client that consumes, or still holds jobs.
struct Worker {
  struct Held {
    Queue* queue;
    Consumer* consumer;  // Null once that is cancelled.
    JobId job;
    std::uint32_t attempt;
    Time deadline;
    std::uint32_t bytes;  // Of its payload.
    ChannelId channel;
    bool was_fetched;  // By a Get, which no prefetch limits.
    bool is_forfeit = false;
    Death::Reason reason = Death::Reason::kRejected;  // Of a dead letter that is stuck.
  };
  struct SharedLimit {
    std::size_t most = 0;
    std::size_t held = 0;
  };

  // Null if the channel has none.
  SharedLimit* limit_of(ChannelId channel) {
    const auto found = limits.find(channel);
    return found == limits.end() ? nullptr : &found->second;
  }

  core::ClientId id = 0;
  std::optional<std::string> user;  // Once it has something that new rights may end.
  std::list<Consumer> consumers;
  std::map<DeliveryId, Held> held;
  std::map<ChannelId, SharedLimit> limits;
  // Jobs that went back to their queues without the client's knowledge, by their channels.
  std::map<DeliveryId, ChannelId> lapsed;
  std::size_t undrained = 0;
  std::optional<Time> paused_since;
  bool alone = false;  // It holds a last attempt, and may get nothing else.
  bool woken = false;
};

inline bool is_last_attempt(const Queue& queue, std::uint32_t attempt) {
  return !queue.plain && attempt > 1 && attempt == queue.policy.attempts;
}

// Time::max() if neither its queue's traits nor its envelope set one.
Time expiry_of(const Queue& queue, const Job& job);

// The reason, if any, as the header that dead letters carry.
OwnedMessage with_reason(Job job);

// Hands jobs to consumers in turn, and takes them back: by verdict, deadline or departure.
class Dispatcher {
 public:
  // Whether what a client says about its jobs is kept waiting, so that its deadlines must wait too.
  using IsHeldUp = std::function<bool(core::ClientId)>;

  // A worker gets no more jobs while `window` bytes of them have not left the broker.
  Dispatcher(Events& events, OutputRoom& output, const Time& now, std::size_t window,
             const Caps& caps);

  core::Refusal consume(core::ClientId client, Queue& queue, const Consume& order);
  core::Refusal cancel(core::ClientId client, Queue& queue, core::Tag tag);
  core::Refusal settle(core::ClientId client, const Settle& order);
  void settle(core::ClientId client, const SettleMany& order);
  // Refuses if any of its jobs has gone back to its queue.
  core::Refusal check_held(core::ClientId client, const SettleMany& order);
  // The room that they would free in that store, counted until it is `enough`.
  std::size_t freed_by(core::ClientId client, const std::vector<SettleMany>& settlements,
                       BufferedStore& vault, std::size_t enough);
  // The answer's count is whether there was a job. There is none while expired jobs are in the way,
  // or if `only_small` and the queue has a large head.
  std::optional<Answer> get(core::ClientId client, Queue& queue, const Get& order, bool only_small);
  core::Refusal set_prefetch(core::ClientId client, const SetPrefetch& order);
  void close_channel(core::ClientId client, const CloseChannel& order);
  // SettleMany passes over the jobs that it holds now.
  void forfeit(core::ClientId client, ChannelId channel);
  // Whose rights apply to the client after a reload.
  void set_user(core::ClientId client, std::string name) {
    find_or_add(client).user = std::move(name);
  }
  void update_user(core::ClientId client, std::string name);
  std::vector<std::pair<core::ClientId, std::string>> users() const;
  void restrict(core::ClientId client, const core::Rights& rights);
  // Each is told `why`, with its own tag and queue. That does not auto-delete the queue.
  void end_consumers(Queue& queue, const ConsumerEnded& why);
  void drained(core::ClientId client, std::size_t bytes);
  void set_paused(core::ClientId client, bool paused);
  void leave(core::ClientId client, const Leave& order);

  // Spares a job the store, if it would be finished at once. It may then move from the content.
  bool hand_straight(Queue& queue, OwnedMessage& content, bool may_move);
  // Whether a plain queue is too long to take so many more jobs, with such payloads.
  bool rejects(Queue& queue, Amount more);
  // Does now what dispatch() would: deals, expires and trims.
  void serve(Queue& queue) { serve(queue, waiting_for_output_.empty()); }
  void note_use(Queue& queue);
  // It is not to be auto-deleted for the consumers that it has lost.
  void spare(Queue& queue);

  // Both must be emptied before any queue is dropped, and before the commit.
  std::set<Queue*> take_abandoned();
  std::optional<DeadLetter> take_casualty();
  bool has_leftovers() const { return !abandoned_.empty() || !casualties_.empty(); }
  // If it is not done with, it is stuck: it stays in its queue, and is a casualty again later.
  void release(const DeadLetter& casualty, bool is_done);
  // It cannot be read, so it goes back for the next claim to set it aside.
  void release_damaged(const DeadLetter& casualty);
  // Returns how many there were.
  std::size_t purge_stuck(Queue& queue);

  // Jobs have joined the queue, or have left it while nobody held them.
  void note_jobs(Queue& queue);
  void note_removal(Queue& queue);
  // It is about to be dropped.
  void forget(Queue& queue);
  void committed();
  // After a rollback: reloads the catalog, and returns to the holds of the last commit.
  void reload(Catalog& catalog);

  void dispatch(const IsHeldUp& is_held_up);
  Time next_alarm() const;
  // The clock has jumped, and `now` with it.
  void shift_timers(Duration step, Catalog& catalog);
  std::size_t held_count() const { return held_count_ - stuck_count_; }

 private:
  static constexpr std::size_t kMostBytesDealt = 16 * core::kMiB;
  // The worker that holds stuck dead letters, so that they share the handling of rollbacks.
  static constexpr core::ClientId kStuckHolder = UINT64_MAX;

  using HeldJob = std::map<DeliveryId, Worker::Held>::iterator;

  enum class Fate : std::uint8_t {
    kFit,
    kGivenUp,
    // These two hold up the jobs behind.
    kStuck,     // It has expired, but must stay until other dead letters have left.
    kTooLarge,  // For the reserve of output room.
  };

  // A hold, in terms that outlast a reload.
  struct HoldRecord {
    core::ClientId client;
    DeliveryId delivery;
    const BufferedStore* vault;
    QueueId queue;
    std::optional<core::Tag> consumer;
    Worker::Held held;
  };

  void record(const Worker& worker, HeldJob job);
  void restore_holds(Catalog& catalog);
  void hold(Worker& worker, DeliveryId delivery, const Worker::Held& held);
  Worker* find(core::ClientId client);
  Worker& find_or_add(core::ClientId client);
  void attach(const Consumer& consumer);
  void detach(Consumer& consumer);
  void wake(Queue& queue);
  void wake(Worker& worker);
  void set_alarm(Queue& queue, Time time);
  void set_wants_idle_worker(Queue& queue, bool wants);

  HeldJob let_go(Worker& worker, HeldJob job, Settlement settlement);
  HeldJob remove(Worker& worker, HeldJob job);
  HeldJob retry(Worker& worker, HeldJob job, std::optional<Duration> delay);
  void settle(Worker& worker, HeldJob job, Settle::Verdict verdict, std::optional<Duration> delay);
  HeldJob take_back(Worker& worker, HeldJob job, bool orderly, DeliveryId last_sent);
  HeldJob give_up(Worker& worker, HeldJob job, Death::Reason reason);
  void give_up(Queue& queue, Job job, Death::Reason reason);
  void give_up(Queue& queue, JobId job, std::size_t bytes, Death::Reason reason,
               std::optional<OwnedMessage> content);
  Time deadline_in(const Queue& queue) const;
  void apply(Queue& queue, Settlement settlement);
  void enforce_deadlines(const IsHeldUp& is_held_up);
  // If so, it gives up no more jobs by itself.
  bool has_share_of_stuck(const Queue& queue) const;
  bool can_hold_stuck(const Queue& queue) const;
  bool has_dead_letters(const Queue& queue) const;
  void retry_stuck();

  // Without `has_turn`, other queues have waited longer for room to send jobs.
  void serve(Queue& queue, bool has_turn);
  void expire(Queue& queue);
  void expire_head(Queue& queue);
  void trim(Queue& queue);
  Amount waiting_in(const Queue& queue);
  // Returns when to look again.
  Time watch_use(Queue& queue);
  // Whether a claimed job may be handed out. If it is not fit, and not given up, it must go back.
  Fate screen(Queue& queue, Job& job, bool only_small);
  void deal(Queue& queue, Amount room, bool only_small);
  // Deals from the reserve of output room.
  void deal_small(Queue& queue);
  bool can_take(const Consumer& consumer) const;
  Amount room_in(const Queue& queue, bool only_idle) const;
  Consumer* next_in_turn(Queue& queue, bool must_be_idle);
  // A consumer that is not attached stands for a Get.
  JobDelivery& hand_out(Consumer& consumer, Job job, bool is_attached = true);
  JobDelivery& send(const Consumer& consumer, std::uint32_t attempt, OwnedMessage content);

  Events& events_;
  OutputRoom& output_;
  const Time& now_;
  const std::size_t window_;
  const Caps caps_;
  std::unordered_map<core::ClientId, Worker> workers_;
  std::deque<Queue*> woken_queues_;
  std::deque<Queue*> waiting_for_output_;
  std::vector<core::ClientId> woken_workers_;
  std::set<std::pair<Time, Queue*>> alarms_;
  Time next_deadline_ = Time::max();
  DeliveryId last_delivery_;
  DeliveryId last_committed_ = 0;
  std::vector<HoldRecord> to_restore_;  // Committed holds that have ended since.
  std::deque<DeadLetter> casualties_;
  std::set<Queue*> abandoned_;  // Auto-deleted, or unused for too long.
  std::size_t consumer_count_ = 0;
  std::size_t held_count_ = 0;
  std::size_t stuck_count_ = 0;  // Of those.
  Time next_stuck_retry_;
  Duration stuck_pause_{0};
  std::size_t idle_workers_wanted_ = 0;
  std::size_t bytes_dealt_ = 0;  // In this group.
};

}  // namespace holler::engine
