#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/bundle.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/quarantine.h"
#include "broker/store/sqlite/runs.h"

namespace holler::sqlite {

// What is left of an Amount.
class Budget {
 public:
  explicit Budget(store::Amount amount) : left_(amount) {}

  bool spent() const { return left_.count == 0 || left_.bytes == 0; }
  void spend(std::size_t bytes) {
    --left_.count;
    left_.bytes -= std::min(bytes, left_.bytes);
  }

 private:
  store::Amount left_;
};

// The messages of jobs, which stay where they were appended. Small ones that come together share a
// row, because a row costs several times as much as the bytes in it.
class Messages {
 public:
  static constexpr std::string_view kSchema = R"(
CREATE TABLE job_messages (last INTEGER PRIMARY KEY, starts BLOB NOT NULL, records BLOB NOT NULL);
)";

  Messages(Database& database, Quarantine& quarantine)
      : database_(database), quarantine_(quarantine) {}

  void add(std::int64_t id, std::span<const store::NewJob> jobs);
  // Adds the run's jobs to `jobs` until the budget is spent or one is damaged. Returns how many.
  std::int64_t read(const Run& run, Budget& budget, std::vector<store::Job>& jobs);
  // Spends the budget on the first jobs of the run, without reading them. Returns how many.
  std::int64_t measure(const Run& run, Budget& budget);
  // The bytes of the payloads that are not damaged.
  std::int64_t weigh(const Run& run);
  void erase(const Run& run);
  // As it is stored, damaged or not.
  std::string first_record(const Run& run);
  // For a run of one job.
  void set_aside(const Run& run, std::string_view queue_name);

 private:
  struct SharedRow {
    std::int64_t last = 0;
    BundleWriter rest;
  };

  // Calls `visit` with the record of each message from `id` on, until it returns false or none is
  // there.
  template <class Visit>
  void each(std::int64_t id, Visit visit);
  // The row that holds `id`, with the run's records emptied. Nothing if all of it is the run's.
  std::optional<SharedRow> without(const Run& run, std::int64_t id);

  Database& database_;
  Quarantine& quarantine_;
  std::string record_;
  BundleWriter row_;

  Statement insert_{database_, "INSERT INTO job_messages VALUES (?, ?, ?)"};
  Statement read_{database_,
                  "SELECT last, starts, records FROM job_messages WHERE last >= ? ORDER BY last"};
  Statement sizes_{
      database_,
      "SELECT last, starts, length(records) FROM job_messages WHERE last >= ? ORDER BY last"};
  Statement erase_{database_, "DELETE FROM job_messages WHERE last BETWEEN ? AND ?"};
};

}  // namespace holler::sqlite
