#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/postgres/client/connection.h"

namespace holler::postgres {

// The select list that job_at() reads, and the positions in it.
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
  kCount,
};
}  // namespace job_column

// Empty if the job is damaged.
std::optional<store::Job> job_at(const Result& rows, int row);

// Looks up and lists jobs, without locking or changing any. It leaves damaged jobs out, and sees a
// job as delayed until its delay has been ended in the table. JobStore documents the functions.
class JobReader {
 public:
  using Cursor = store::JobStore::Cursor;

  explicit JobReader(Connection& connection) : connection_(connection) {}

  std::vector<store::Job> read(store::QueueId queue, std::span<const store::JobId> jobs);
  std::optional<store::Job> find(store::QueueId queue, store::LastingId job);
  std::vector<store::Job> peek(store::QueueId queue, store::Amount most);
  store::JobStore::Page list(store::QueueId queue, store::JobState state, Cursor after,
                             store::Amount most);
  std::optional<core::Time> oldest(store::QueueId queue);

 private:
  Connection& connection_;
};

}  // namespace holler::postgres
