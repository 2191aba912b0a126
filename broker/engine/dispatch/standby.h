#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "broker/engine/dispatch/workers.h"

// When this broker's consumers of a shared queue leave its jobs to those of other brokers. All of
// these may call the store, during which the consumers may change.
namespace holler::engine {

// For a queue with a single active consumer, this makes it one of this broker's, unless another
// broker has it. Returns whether this broker may claim jobs.
bool try_to_activate(Queue& queue);

// The highest priority on other brokers, if that is above the priority of a consumer here.
std::optional<std::int32_t> outranking_priority(Queue& queue, const Workers& workers);
// How many of the next jobs, up to `most`, the consumers with that priority have left waiting.
// The queue is served again when more may have been left.
std::size_t count_leftovers(Queue& queue, Amount most);

}  // namespace holler::engine
