#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "broker/store/job_store.h"
#include "broker/store/sqlite/database.h"

namespace holler::sqlite {

// The queues, their patterns and their counts. Counts change in memory, and are saved once a
// commit.
class Catalog {
 public:
  static constexpr std::string_view kSchema = R"(
CREATE TABLE queues (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name BLOB UNIQUE,
  attempts INTEGER NOT NULL,
  backoff INTEGER NOT NULL,
  deadline INTEGER NOT NULL,
  max_jobs INTEGER NOT NULL,
  ttl INTEGER NOT NULL,
  dead_letters INTEGER NOT NULL,
  jobs INTEGER NOT NULL DEFAULT 0,
  delayed INTEGER NOT NULL DEFAULT 0,
  weighed INTEGER NOT NULL,
  weight INTEGER NOT NULL DEFAULT 0);
CREATE TABLE definitions (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
CREATE TABLE bindings (
  queue INTEGER NOT NULL,
  pattern BLOB NOT NULL,
  UNIQUE (queue, pattern));
CREATE TABLE next_place (place INTEGER NOT NULL);
INSERT INTO next_place VALUES (1);
)";

  struct Tally {
    std::int64_t jobs = 0;
    std::int64_t delayed = 0;
    std::int64_t held = 0;
    bool weighed = false;
    std::int64_t weight = 0;
  };

  explicit Catalog(Database& database) : database_(database) {}

  void load();
  void save();

  std::vector<store::QueueRecord> records();
  std::string name(store::QueueId queue);
  store::QueueId create(std::string_view name, const store::Policy& policy,
                        store::QueueId dead_letters);
  void bind(store::QueueId queue, std::string_view pattern) { bind_.run(queue, pattern); }
  void unbind(store::QueueId queue, std::string_view pattern) { unbind_.run(queue, pattern); }

  std::vector<store::Definition> definitions();
  void define(std::span<const store::Definition> definitions);

  // A dropped queue has no name, and keeps its row until its jobs have been deleted.
  void drop(store::QueueId queue);
  std::optional<store::QueueId> any_dropped() { return any_dropped_.number(); }
  void erase(store::QueueId queue);

  // These throw std::out_of_range if there is no such queue.
  const Tally& tally(store::QueueId queue) const { return tallies_.at(queue); }
  Tally& change(store::QueueId queue);
  std::vector<store::QueueId> with_delayed_jobs() const;

  // Each job that joins any queue takes the next place.
  std::int64_t next_place() const { return next_place_; }
  // Returns the first of them.
  std::int64_t take_places(std::int64_t count);

 private:
  Database& database_;
  std::unordered_map<store::QueueId, Tally> tallies_;
  std::unordered_set<store::QueueId> changed_;
  std::int64_t next_place_ = 0;
  bool places_taken_ = false;

  Statement tallies_of_all_{database_, "SELECT id, jobs, delayed, weighed, weight FROM queues"};
  Statement save_tally_{database_,
                        "UPDATE queues SET jobs = ?, delayed = ?, weight = ? WHERE id = ?"};
  Statement load_place_{database_, "SELECT place FROM next_place"};
  Statement save_place_{database_, "UPDATE next_place SET place = ?"};
  Statement named_{database_,
                   "SELECT id, name, attempts, backoff, deadline, max_jobs, ttl, dead_letters, "
                   "weighed FROM queues WHERE name IS NOT NULL ORDER BY id"};
  Statement name_{database_, "SELECT name FROM queues WHERE id = ?"};
  Statement patterns_{database_, "SELECT pattern FROM bindings WHERE queue = ? ORDER BY rowid"};
  Statement create_{database_,
                    "INSERT INTO queues (name, attempts, backoff, deadline, max_jobs, ttl, "
                    "dead_letters, weighed, checksum) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, "
                    "holler_checksum(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8))"};
  Statement bind_{database_,
                  "INSERT OR IGNORE INTO bindings VALUES (?1, ?2, holler_checksum(?1, ?2))"};
  Statement unbind_{database_, "DELETE FROM bindings WHERE queue = ? AND pattern = ?"};
  Statement unbind_all_{database_, "DELETE FROM bindings WHERE queue = ?"};
  Statement drop_{database_,
                  "UPDATE queues SET name = NULL, checksum = holler_checksum(NULL, attempts, "
                  "backoff, deadline, max_jobs, ttl, dead_letters, weighed) WHERE id = ?"};
  Statement any_dropped_{database_, "SELECT id FROM queues WHERE name IS NULL LIMIT 1"};
  Statement definitions_{database_, "SELECT key, value FROM definitions ORDER BY key"};
  Statement define_{database_, "INSERT OR REPLACE INTO definitions VALUES (?, ?)"};
  Statement undefine_{database_, "DELETE FROM definitions WHERE key = ?"};
  Statement erase_{database_, "DELETE FROM queues WHERE id = ?"};
};

}  // namespace holler::sqlite
