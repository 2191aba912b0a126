#pragma once

#include "broker/engine/dispatch/dead_letters.h"
#include "broker/engine/dispatch/workers.h"

// These dead-letter the jobs of a queue that have expired, or that are beyond its limit.
namespace holler::engine {

// Whether so many jobs, with such payloads, are more than the queue may have.
bool is_over_limit(const Queue& queue, Amount amount);
// Applies a ttl that is for all its jobs. False if expired ones may be left.
bool expire_all(Queue& queue, Workers& workers);
// Takes out the oldest jobs for as long as they have expired, or the queue is too long.
void trim_head(Queue& queue, DeadLetters& dead_letters);

}  // namespace holler::engine
