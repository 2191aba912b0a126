#pragma once

#include "broker/engine/dispatch/dead_letters.h"
#include "broker/engine/dispatch/workers.h"

namespace holler::engine {

// Whether so many jobs, with such payloads, are more than the queue may have.
bool is_over_limit(const Queue& queue, Amount amount);

// Gives up the jobs of a queue that have expired, or that are beyond its limit.
class QueueTrimmer {
 public:
  QueueTrimmer(Workers& workers, DeadLetters& dead_letters)
      : workers_(workers), dead_letters_(dead_letters) {}

  // Applies a ttl that is for all its jobs. False if expired ones may be left.
  bool expire_all(Queue& queue);
  // Gives up the oldest jobs for as long as they have expired, or the queue is too long.
  void trim(Queue& queue);

 private:
  void expire_head(Queue& queue);
  void drop_oldest(Queue& queue);

  Workers& workers_;
  DeadLetters& dead_letters_;
};

}  // namespace holler::engine
