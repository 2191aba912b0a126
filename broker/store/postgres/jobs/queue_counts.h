#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/postgres/client/connection.h"

namespace holler::postgres {

// What a row of a job or of a key-value table takes besides its record, with the indexes.
constexpr std::size_t kBytesPerRow = 160;

// Reads the table `queue_counts`, which triggers maintain. What is asked for each message is cached
// until the transaction ends, so code that adds or removes rows must report that here.
class QueueCounts {
 public:
  explicit QueueCounts(Connection& connection) : connection_(connection) {}

  // These two count a job as delayed until end_delays() has updated its row.
  store::Counts counts(store::QueueId queue);
  std::vector<store::QueueSummary> counts_of_all();
  // The number of jobs, and the bytes of their payloads.
  store::Amount amount_in(store::QueueId queue);
  // As Store::bytes_in(). One query for each transaction serves all namespaces.
  std::uint64_t bytes_in(store::NamespaceId namespace_id);
  // About what all jobs and key-value entries take in the database.
  std::size_t bytes_used();

  void job_added(store::QueueId queue, std::size_t bytes);
  void queue_changed(store::QueueId queue);
  void bytes_changed() { bytes_used_.reset(); }
  void clear_cache();

 private:
  Connection& connection_;
  std::unordered_map<store::QueueId, store::Amount> amounts_;
  bool amounts_read_under_lock_ = false;
  std::optional<std::size_t> bytes_used_;
  std::optional<std::unordered_map<store::NamespaceId, std::int64_t>> namespace_bytes_;
};

}  // namespace holler::postgres
