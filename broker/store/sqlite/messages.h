#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/queue/job_store.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/quarantine.h"
#include "broker/store/sqlite/runs.h"

namespace holler::sqlite {

// What is left of an Amount.
class Budget {
 public:
  explicit Budget(queue::Amount amount) : left_(amount) {}

  bool spent() const { return left_.count == 0 || left_.bytes == 0; }
  void spend(std::size_t bytes) {
    --left_.count;
    left_.bytes -= std::min(bytes, left_.bytes);
  }

 private:
  queue::Amount left_;
};

// The messages of jobs. Each is written once, at the end of the table, and never changed.
class Messages {
 public:
  static constexpr std::string_view kSchema = R"(
CREATE TABLE job_messages (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
)";

  Messages(Database& database, Quarantine& quarantine)
      : database_(database), quarantine_(quarantine) {}

  void add(std::int64_t first_id, std::span<const queue::NewJob> jobs);
  // Adds the run's jobs to `jobs` until the budget is spent or one is damaged. Returns how many.
  std::int64_t read(const Run& run, Budget& budget, std::vector<queue::Job>& jobs);
  // Spends the budget on the first jobs of the run, without reading them. Returns how many.
  std::int64_t measure(const Run& run, Budget& budget);
  void erase(const Run& run);
  // For a run of one job.
  void set_aside(const Run& run, std::string_view queue_name);

 private:
  Database& database_;
  Quarantine& quarantine_;
  std::string record_;

  Statement insert_{database_, "INSERT INTO job_messages VALUES (?, ?)"};
  Statement read_{database_, "SELECT record FROM job_messages WHERE id >= ? ORDER BY id"};
  Statement read_one_{database_, "SELECT record FROM job_messages WHERE id = ?"};
  Statement sizes_{database_, "SELECT length(record) FROM job_messages WHERE id >= ? ORDER BY id"};
  Statement erase_{database_, "DELETE FROM job_messages WHERE id BETWEEN ? AND ?"};
};

}  // namespace holler::sqlite
