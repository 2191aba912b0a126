#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "broker/engine/lane/queue.h"

namespace holler::engine {

// A job on its way to a dead-letter exchange. Its store holds it until it has got there.
struct DeadLetter {
  Queue* queue = nullptr;
  JobId job = 0;
  std::size_t bytes = 0;  // Of its payload.
  Death::Reason reason = Death::Reason::kRejected;
  std::optional<OwnedMessage> message;  // Empty if it is still to be read.
  bool was_stuck = false;
  bool is_in_other_lane = false;
};

// Takes the jobs that queues dead-letter, and sends each where its queue's settings say. Those for
// an exchange wait here for DeadLetterRouter. One that cannot move yet is "stuck": it stays held in
// its queue, and is tried again.
class DeadLetters {
 public:
  // Stuck dead letters take memory as held jobs do, so `max_held` bounds them too.
  explicit DeadLetters(std::size_t max_held) : max_held_(max_held) {}

  // The store must hold the job. In a NAME.dead, `error` becomes its last error.
  void add(DeadLetter letter, std::string_view error = {});
  void add(Queue& queue, Job job, Death::Reason reason, std::string_view error = {});

  bool has_pending(const Lane& lane) const { return !lanes_[lane].pending.empty(); }
  // The caller must pass the letter on to one of the four functions below.
  std::optional<DeadLetter> take_pending(const Lane& lane);
  void finish(const DeadLetter& letter);
  void keep_stuck(const DeadLetter& letter);
  // It cannot be read, so it goes back for the next claim to set it aside.
  static void return_damaged(const DeadLetter& letter);
  // For one from a queue in memory that is routed to a durable queue.
  void pass_to_durable_lane(DeadLetter letter);

  // If true, the queue dead-letters no more jobs by itself until some have left.
  bool has_too_many_pending(const Queue& queue) const;
  bool can_keep_stuck(const Queue& queue) const;
  void retry_stuck(const Lane& lane);
  // When there are next dead letters to route, or stuck ones to retry.
  Time next_run(const Lane& lane) const;
  // Deletes the queue's stuck dead letters, and returns how many there were.
  std::size_t purge(Queue& queue);
  // Makes them ordinary jobs again, for a queue that moves to another broker.
  void put_back_stuck(Queue& queue);
  // For a queue that is to be dropped: false until the dead letters that are on their way when this
  // is first asked have been dealt with. Later ones are dropped with it.
  static bool may_drop(Queue& queue);
  // The queue is about to be dropped.
  void forget(Queue& queue);

  // For the durable lane, as in Workers.
  void committed();
  void roll_back();
  // The same for a letter that take_pending() has returned.
  void roll_back(const DeadLetter& letter);
  void restore(const std::function<Queue*(QueueId)>& find_queue);

  void shift_timers(Duration step);

 private:
  struct Stuck {
    Queue* queue;
    JobId job;
    std::uint32_t bytes;
    Death::Reason reason;
    bool is_committed = false;  // Whether the claim that holds it has been committed.
  };
  struct State {
    std::deque<DeadLetter> pending;
    std::deque<Stuck> stuck;
    Time next_retry;
    Duration retry_interval{0};
  };

  bool reaches_stuck_quota(std::size_t count) const;
  static void end_pending(const DeadLetter& letter);
  void add_stuck(const Stuck& stuck);
  void remove_stuck(const Stuck& stuck);
  std::size_t end_stuck(Queue& queue, Settlement::Action action);

  const std::size_t max_held_;
  PerLane<State> lanes_;
  std::size_t stuck_count_ = 0;
  // Durable ones that were stuck at the last commit, and have been taken since.
  std::vector<std::pair<QueueId, Stuck>> removed_since_commit_;
};

}  // namespace holler::engine
