#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/types.h"

// Consumers as users see them in a listing.
namespace holler::engine {

// Running totals of jobs. Two readings give rates.
struct Activity {
  std::uint64_t delivered = 0;
  std::uint64_t acknowledged = 0;  // Those that need no acknowledgement included.
  std::uint64_t failed = 0;        // Rejected, or held past their deadlines.
};

struct ConsumerInfo {
  // These three name it.
  BrokerId broker = 0;
  ClientId client = 0;
  core::Tag tag = core::kUntagged;

  std::string holder;  // As in JobInfo.
  std::size_t prefetch = 0;
  std::size_t held = 0;
  std::int32_t priority = 0;
  Duration age{0};
  Activity activity;
};

struct ConsumerListing {
  std::vector<ConsumerInfo> rows;
  std::size_t omitted = 0;
  // Of all the queue's consumers, past and present, on the brokers that are running.
  Activity activity;
  // Since a worker that is no lasting consumer last asked for a job or used a receipt.
  std::optional<Duration> since_poll;
};

}  // namespace holler::engine
