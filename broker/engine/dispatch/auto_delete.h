#pragma once

#include "broker/engine/lane/queue.h"

// These find the queues that are to be deleted because their last consumer has gone, or because
// they have not been used for too long. Such a queue stays until its dead letters have left.
namespace holler::engine {

// Other brokers that share it are to be told.
void report_usage_soon(const Queue& queue);
void note_use(Queue& queue);
void note_consumer_left(Queue& queue);
// It is not to be deleted for the consumers that it has lost so far.
void cancel_auto_delete(Queue& queue);
// Called whenever the queue is served. Returns when to call it again.
Time check_auto_delete(Queue& queue);
// Null if there is none. A shared one may still be in use on another broker.
Queue* take_queue_to_delete(Lane& lane);

}  // namespace holler::engine
