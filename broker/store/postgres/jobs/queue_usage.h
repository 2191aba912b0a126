#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>

#include "broker/store/job_store.h"
#include "broker/store/postgres/client/connection.h"
#include "broker/store/postgres/store_context.h"
#include "broker/store/shared_store.h"

namespace holler::postgres {

// The table `queue_usage`, in which each session has a row for each queue that it has used.
// SharedStore documents the functions.
class QueueUsage {
 public:
  explicit QueueUsage(StoreContext& context) : context_(context), connection_(context.connection) {}

  void report(std::span<const store::SharedStore::OwnUsage> queues);
  store::SharedStore::Usage usage(store::QueueId queue);
  std::uint64_t bytes_held_by_others(store::QueueId queue);
  std::unordered_map<store::QueueId, std::size_t> other_consumers();

  // Looks through the next few rows for those of ended sessions and dropped queues. Returns whether
  // it should go on at once.
  bool tidy();

 private:
  // A sweep goes backwards through the table's key.
  struct Position {
    store::QueueId queue = INT64_MAX;
    std::int64_t session = 0;
  };

  StoreContext& context_;
  Connection& connection_;
  Position swept_to_;
  std::string known_sessions_;  // It differs once any session has begun or ended.
  bool is_sweep_urgent_ = false;
};

}  // namespace holler::postgres
