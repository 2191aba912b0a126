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
  bool paused = false;
};

struct PeekedJob {
  Message message;
  std::uint32_t attempts = 0;  // So far.
};

struct JobInfo {
  Message message;  // In a page, it has only the first 256 bytes of its payload.
  std::uint64_t payload_size = 0;
  std::uint64_t id = 0;  // As Job::id().
  std::string queue;
  // "held", "ready", "blocked" (by an earlier job with its key), "delayed" or "dead".
  std::string state;
  std::uint32_t attempts = 0;  // In this queue, including one that is under way.
  std::string key;
  std::uint32_t priority = 0;
  Duration age{};            // Since it joined this queue.
  Duration due_in{};         // If it is delayed.
  std::uint64_t behind = 0;  // The first job with its key, if that is another.
  std::string holder;        // Describes the connection that holds it.
  std::string last_error;
  std::string dead_reason;  // "attempts", "ttl" or "rejected".
};

struct JobQuery {
  std::string state{};       // Empty for all but the dead letters.
  std::uint32_t count = 20;  // Up to 1,000. A page has fewer if they are large.
  std::string page{};        // JobPage::next of the page before.
};

struct JobPage {
  std::vector<JobInfo> jobs;
  std::string next;  // Empty on the last page, which may have no jobs.
  // Of the whole queue.
  std::uint64_t waiting = 0;
  std::uint64_t delayed = 0;
  std::uint64_t held = 0;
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
