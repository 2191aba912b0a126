#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/postgres/client/connection.h"

// Reading jobs from the table `jobs`, without locking or changing any.
namespace holler::postgres {

// The select list that job_in() reads, and the positions in it.
constexpr std::string_view kJobColumns = R"(
  place, attempts, joined, reason, coalesce(record, (SELECT record FROM bodies WHERE id = body)),
  coalesce(lasting_id, place), key, priority, due, holder > 0, behind, last_error, size)";
namespace job_column {
enum : std::uint8_t {
  kPlace,
  kAttempts,
  kJoined,
  kReason,
  kRecord,
  kLastingId,
  kKey,
  kPriority,
  kDue,
  kIsHeld,
  kIsBehind,
  kLastError,
  kSize,
  kExtra,  // For a query that selects one more.
};
}  // namespace job_column

// Empty if the job is damaged.
std::optional<store::Job> job_in(const Row& row);

// As JobStore::peek() and list(), but a job counts as delayed until end_delays() has updated its
// row.
std::vector<store::Job> peek_jobs(Connection& connection, store::QueueId queue, store::Amount most);
store::JobStore::Page list_jobs(Connection& connection, store::QueueId queue, store::JobState state,
                                store::JobStore::Cursor after, store::Amount most);

}  // namespace holler::postgres
