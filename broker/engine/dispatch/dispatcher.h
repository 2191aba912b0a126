#pragma once

#include <cstdint>
#include <optional>

#include "broker/engine/dispatch/trimming.h"

namespace holler::engine {

// The job's message, with the header `dead-reason` if it is in a dead-letter queue.
OwnedMessage with_reason(Job job);

// Claims jobs from the stores and delivers them to consumers in rotation. It keeps no state of its
// own, so both lanes use it.
class Dispatcher {
 public:
  Dispatcher(Workers& workers, DeadLetters& dead_letters)
      : workers_(workers), dead_letters_(dead_letters) {}

  // Serves the lane's queues that are due, until the group has done enough.
  void dispatch(Lane& lane);
  // Serves one queue now: delivers, expires and trims.
  void serve(Queue& queue) { serve(queue, !queue.lane->schedule.has_output_waiters()); }

  // The answer's count says whether there was a job. There is no answer yet while expired jobs are
  // in the way, or if `only_small` and the next job is large.
  std::optional<Answer> get(ClientId client, Queue& queue, const Get& command, bool only_small);

  // If the queue is empty and its next consumer does not acknowledge, the job need not be stored.
  // Returns whether it was delivered. It may then have moved from `message`.
  bool deliver_directly(Queue& queue, OwnedMessage& message, bool may_move);

 private:
  // What is to happen to a job that has been claimed. The last two hold up the jobs behind it.
  enum class Verdict : std::uint8_t {
    kDeliver,
    kDeadLettered,
    kTooManyDeadLetters,  // It has expired, but must stay until other dead letters have left.
    kTooLarge,            // For the output budget's reserve.
  };

  // Without `is_next_for_output`, other queues have waited longer for the output budget.
  void serve(Queue& queue, bool is_next_for_output);
  void deliver_waiting(Queue& queue, bool is_next_for_output);
  Amount demand(const Queue& queue, bool only_idle, std::int32_t least_priority = INT32_MIN) const;
  Amount demand_beside_other_brokers(Queue& queue) const;
  void claim_and_deliver(Queue& queue, Amount most, bool only_small);
  Verdict check_claimed(Queue& queue, Job& job, bool only_small);
  Consumer* next_consumer(Queue& queue, const Job& job);
  void deliver(Consumer& consumer, Job job, bool was_fetched);
  JobDelivery& send(Consumer& consumer, std::uint32_t attempt, OwnedMessage message);

  Workers& workers_;
  DeadLetters& dead_letters_;
};

}  // namespace holler::engine
