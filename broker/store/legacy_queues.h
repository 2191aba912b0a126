#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "broker/store/job_store.h"

// Before SQLite format 3 and PostgreSQL format 4, a queue's settings were columns of its row, and
// an AMQP queue had more in a definition whose key was 'q' and its name. Both stores' upgrades turn
// those into QueueRecord::settings with this.
namespace holler::store {

struct LegacyQueueRow {
  std::string name;
  std::int64_t attempts = 0;  // 0 is no limit, as it is for `max_jobs` and `ttl`.
  std::int64_t backoff = 0;   // In milliseconds, like `deadline` and `ttl`.
  std::int64_t deadline = 0;
  std::int64_t max_jobs = 0;
  std::int64_t ttl = 0;
  QueueId dead_letters = 0;
};

// What it writes is how such queues behaved, and must not follow the engine's defaults.
class LegacyQueues {
 public:
  // Takes a queue's definition. Throws StoreError if it cannot be read.
  void add_definition(std::string_view key, std::string_view value);
  // To be called once all definitions have been added.
  std::string settings_of(const LegacyQueueRow& queue) const;

 private:
  // Encoded settings, by each name that the queue's row may have.
  std::unordered_map<std::string, std::string> amqp_settings_;
};

}  // namespace holler::store
