#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/api/types.h"

// Jobs as users see them in a listing.
namespace holler::engine {

enum class JobStatus : std::uint8_t {
  kHeld,
  kReady,
  kBlocked,  // An earlier job has its key.
  kDelayed,
  kDead,  // It is in a dead-letter queue, and not held.
};

std::string_view name_of(JobStatus status);
// Ignores case.
std::optional<JobStatus> job_status_named(std::string_view name);

struct JobInfo {
  LastingId id = 0;
  std::string queue;
  JobStatus status = JobStatus::kReady;
  std::uint32_t attempts = 0;  // In this queue, including one that is under way.
  std::string key;
  std::uint8_t priority = 0;
  Duration age{0};       // Since it joined this queue.
  Duration due_in{0};    // If it is delayed.
  LastingId behind = 0;  // The first job with its key, if that is another.
  std::string holder;    // Empty if it is not held, or its holder's broker cannot be asked.
  std::string last_error;
  std::string dead_reason;
  std::size_t payload_size = 0;
  OwnedMessage message;  // Its payload may be cut short.
};

struct JobPage {
  std::vector<JobInfo> jobs;
  std::string next;  // Empty on the last page.
  Counts counts;     // Of the whole queue.
};

// What is kept of the text that a client fails a job with. It is safe to show.
std::string job_error(std::string_view text);

}  // namespace holler::engine
