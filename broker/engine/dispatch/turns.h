#pragma once

#include <cstddef>

#include "broker/engine/lane/queue.h"

// A broker could claim the jobs that it adds to a shared queue before any other broker has seen
// them, and consumers elsewhere would get none. So it takes only its consumers' share of them at
// first, and the rest if they are still there a moment later.
namespace holler::engine {

// As of a moment ago. It may call the store.
std::size_t count_other_consumers(Queue& queue);
// Whether this broker is to leave some of the jobs that it adds. It may call the store.
bool shares_new_jobs(Queue& queue);
// How many of the `wanted` jobs may be claimed now. It may call the store.
std::size_t limit_to_own_turn(Queue& queue, std::size_t wanted);
// Called whenever the queue is served, before any claim.
void end_turn_if_due(Queue& queue);

}  // namespace holler::engine
