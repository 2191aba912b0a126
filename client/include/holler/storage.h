#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "holler/message.h"
#include "holler/options.h"

namespace holler {

// In a declaration, what is not set gets its default, or stays as it is. In a listing, what is not
// set has no limit.
struct QueueSettings {
  std::optional<std::uint64_t> attempts{};  // Before a job moves to NAME.dead; 15.
  std::optional<Duration> backoff{};        // Before a retry, doubling with each attempt; 1 s.
  std::optional<Duration> deadline{};       // For settling or touching a job; 30 minutes.
  std::optional<std::uint64_t> max{};       // With this many jobs it refuses publishes.
  std::optional<Duration> ttl{};            // A job older than this moves to NAME.dead.
  bool memory = false;                      // Not stored, so lost when the broker stops.
  bool temporary = false;                   // In memory, and dropped when this connection ends.
};

struct QueueInfo {
  std::string name;
  std::vector<std::string> patterns;
  QueueSettings settings;
  std::uint64_t waiting = 0;
  std::uint64_t delayed = 0;
  std::uint64_t held = 0;
  std::uint64_t consumers = 0;
};

struct PeekedJob {
  Message message;
  std::uint32_t attempts = 0;  // So far.
};

// What is not set gets its default, or stays as it is.
struct KeepSettings {
  std::optional<std::uint64_t> count{};  // For each topic; 1,000.
  std::optional<Duration> age{};         // No limit.
};

struct KeepRule {
  std::string pattern;
  KeepSettings settings;
};

// What the broker stores.
struct Storage {
  std::vector<QueueInfo> queues;
  std::vector<KeepRule> kept;
  std::uint64_t omitted = 0;  // Queues and rules that did not fit in the answer.
};

}  // namespace holler
