#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/jobs/job_ranges.h"
#include "broker/store/sqlite/jobs/shared_messages.h"
#include "broker/store/sqlite/packed_row.h"

namespace holler::sqlite {

// The messages of jobs, by LastingId, in packed rows. No claim, retry or move rewrites one. A job's
// record is either its message or a reference to a shared one.
class JobMessages {
 public:
  // The messages of one append that are to be shared, each with its id once it has been stored.
  using Sharing = std::unordered_map<const core::OwnedMessage*, std::int64_t>;
  static Sharing find_shared(std::span<const store::NewJob> jobs);

  explicit JobMessages(Database& database) : database_(database) {}

  // The jobs have consecutive ids, starting with `id`.
  void add(store::LastingId id, std::span<const store::NewJob> jobs, Sharing sharing);
  // Adds the range's jobs to `jobs` until the budget is spent or one is damaged. Returns how many.
  std::int64_t read(const JobRange& range, store::Budget& budget, std::vector<store::Job>& jobs);
  // Spends the budget on the first jobs of the range, without reading them. Returns how many.
  std::int64_t measure(const JobRange& range, store::Budget& budget);
  // The bytes of the payloads that are not damaged.
  std::int64_t payload_bytes(const JobRange& range);
  // What the range's records take. Over all ranges, each shared message counts once.
  std::int64_t stored_bytes(const JobRange& range) {
    return record_bytes(range) + shared_.bytes_first_used_by(range.first_id(), range.last_id());
  }
  // By how much erase() will lower the sum of those.
  std::int64_t bytes_freed_by(const JobRange& range) {
    return record_bytes(range) + shared_.bytes_only_used_by(range.first_id(), range.last_id());
  }
  void erase(const JobRange& range);

  // What to set aside for a damaged job. Of those that share a message, only the last gets a copy.
  std::string raw_record(store::LastingId job);
  std::optional<std::int64_t> shared_message_of(store::LastingId job) {
    return shared_.message_of(job);
  }

 private:
  // A row that also holds jobs outside the range that is being erased.
  struct PartialRow {
    store::LastingId last = 0;
    PackedRowWriter rest;
  };

  // Calls `visit` with each id and record from `id` on, until it returns false or one is missing.
  template <class Visit>
  void each(store::LastingId id, Visit visit);
  std::int64_t record_bytes(const JobRange& range);
  // The row that holds `id`, with the range's records emptied. Nothing if all of it is the range's.
  std::optional<PartialRow> without(const JobRange& range, store::LastingId id);

  Database& database_;
  SharedMessages shared_{database_};
  std::string record_;
  PackedRowWriter row_;

  Statement insert_{database_, "INSERT INTO job_messages VALUES (?, ?, ?)"};
  Statement read_{database_,
                  "SELECT last, starts, records FROM job_messages WHERE last >= ? ORDER BY last"};
  Statement sizes_{
      database_,
      "SELECT last, starts, length(records) FROM job_messages WHERE last >= ? ORDER BY last"};
  Statement erase_{database_, "DELETE FROM job_messages WHERE last BETWEEN ? AND ?"};
};

}  // namespace holler::sqlite
