#pragma once

#include <cstdint>
#include <string_view>

#include "broker/engine/lane/queue.h"

// A job must not become a dead letter because another job has crashed their worker. So its last
// attempt runs alone: on a worker that holds nothing else.
//
// That would stall a pool each time a job fails for good. A pool therefore runs a last attempt
// beside other jobs, unless the attempt before ended in a crash. If the pool crashes then, the job
// gets one extra attempt, alone.
namespace holler::engine {

// The last errors of jobs whose workers have gone. They are stored, and compared.
constexpr std::string_view kClosedError = "its worker's connection or channel ended";
constexpr std::string_view kClosedBesideOthersError =
    "its worker's connection ended while it may have run beside other jobs";

inline bool is_last_attempt(const Queue& queue, std::uint32_t attempt) {
  const QueueSpec::Retry& retry = queue.spec().retry;
  return retry.isolates_last_attempt && attempt > 1 && attempt >= retry.max_attempts &&
         retry.max_attempts != 0;
}

inline bool is_extra_attempt(const Queue& queue, const Job& job) {
  return job.attempts == queue.spec().retry.max_attempts + 1 &&
         job.last_error == kClosedBesideOthersError;
}

inline bool runs_alone(const Queue& queue, const Job& job, Consume::Kind kind) {
  if (!is_last_attempt(queue, job.attempts) || kind == Consume::Kind::kClaim) return false;
  return kind == Consume::Kind::kPlain || job.last_error == kClosedError ||
         is_extra_attempt(queue, job);
}

}  // namespace holler::engine
