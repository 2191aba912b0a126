#pragma once

#include <cstddef>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/text/units.h"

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

constexpr std::size_t kMaxExchanges = 10'000;
// For all exchanges, bindings and queue settings together, and for one of them.
constexpr std::size_t kMaxDefinitionBytes = 32 * core::kMiB;
constexpr std::size_t kMaxDefinitionSize = 64 * core::kKiB;
// So that no one client can use up what Caps allows.
constexpr std::size_t kMaxConsumersPerClient = 10'000;
constexpr std::size_t kMaxHeldPerClient = 65'535;
constexpr std::size_t kMaxScopesPerClient = 4096;
// What is kept of the text that a job fails with.
constexpr std::size_t kMaxJobErrorSize = core::kKiB;
// What a listing of jobs shows of each payload.
constexpr std::size_t kListedPayloadSize = 256;

// What one broker adds to a listing of consumers.
constexpr std::size_t kMaxListedConsumers = 1000;
// The deadline of a claimed job whose queue has none.
constexpr core::Duration kDefaultClaimDeadline = std::chrono::minutes(30);

inline core::Error too_many(std::string_view what, std::size_t most) {
  return {core::ErrorCode::kLimit,
          "a broker may have " + std::to_string(most) + " " + std::string(what)};
}

}  // namespace holler::engine
