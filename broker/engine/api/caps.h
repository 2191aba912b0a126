#pragma once

#include <cstddef>

namespace holler::engine {

// How many of each the engine keeps in memory, for all clients together.
struct Caps {
  std::size_t queues = 10'000;  // Not counting those for dead letters.
  std::size_t bindings = 50'000;
  std::size_t rules = 10'000;
  std::size_t consumers = 100'000;
  std::size_t held_jobs = 200'000;
  std::size_t replays = 20'000;
};

}  // namespace holler::engine
