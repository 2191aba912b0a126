#include <algorithm>

#include "broker/store/postgres/jobs/job_tables.h"

// The part of JobTables that is not about jobs: the catalog, and the ids of publishes.
namespace holler::postgres {

std::vector<store::QueueRecord> JobTables::queues() {
  const Result rows = connection_.query(
      "SELECT id, name, attempts, backoff, deadline, max, ttl, weighed, dead_letters, pattern "
      "FROM queues LEFT JOIN bindings ON queue = id ORDER BY id, pattern");
  std::vector<store::QueueRecord> records;
  for (int row = 0; row < rows.size(); ++row) {
    if (records.empty() || records.back().id != rows.number(row, 0)) {
      records.push_back({.id = rows.number(row, 0),
                         .name = std::string(rows.bytes(row, 1)),
                         .policy = {.attempts = static_cast<std::uint32_t>(rows.number(row, 2)),
                                    .backoff = rows.duration(row, 3),
                                    .deadline = rows.duration(row, 4),
                                    .max = static_cast<std::uint64_t>(rows.number(row, 5)),
                                    .ttl = rows.duration(row, 6),
                                    .weighed = rows.number(row, 7) != 0},
                         .dead_letters = rows.number(row, 8)});
    }
    if (!rows.is_null(row, 9)) records.back().patterns.emplace_back(rows.bytes(row, 9));
  }
  return records;
}

store::QueueId JobTables::create_queue(std::string_view name, const store::Policy& policy,
                                       QueueId dead_letters) {
  session_.change_catalog();
  return connection_
      .query(
          "INSERT INTO queues VALUES (DEFAULT, $1, $2, $3, $4, $5, $6, $7 <> 0, $8) RETURNING id",
          name, policy.attempts, policy.backoff, policy.deadline, policy.max, policy.ttl,
          policy.weighed, dead_letters)
      .number();
}

void JobTables::drop_queue(QueueId queue) {
  session_.change_catalog();
  connection_.send("DELETE FROM queues WHERE id = $1", queue);
  keyed_.erase(queue);
}

void JobTables::bind(QueueId queue, std::string_view pattern) {
  session_.change_catalog();
  connection_.send("INSERT INTO bindings VALUES ($1, $2) ON CONFLICT DO NOTHING", queue, pattern);
}

void JobTables::unbind(QueueId queue, std::string_view pattern) {
  session_.change_catalog();
  connection_.send("DELETE FROM bindings WHERE queue = $1 AND pattern = $2", queue, pattern);
}

std::vector<store::Definition> JobTables::definitions() {
  const Result rows = connection_.query("SELECT key, value FROM definitions ORDER BY key");
  std::vector<store::Definition> all;
  all.reserve(static_cast<std::size_t>(rows.size()));
  for (int row = 0; row < rows.size(); ++row) {
    all.push_back({std::string(rows.bytes(row, 0)), std::string(rows.bytes(row, 1))});
  }
  return all;
}

void JobTables::define(std::span<const store::Definition> definitions) {
  for (const auto& [key, value] : definitions) {
    session_.change_catalog();
    connection_.send("DELETE FROM definitions WHERE digest = sha256($1)", key);
    if (value.empty()) continue;
    connection_.send("INSERT INTO definitions VALUES (sha256($1), $1, $2)", key, value);
  }
}

bool JobTables::remembers(std::string_view id, Time now) {
  if (!known_ids_.contains(id)) {
    expected_ids_.emplace_back(id);
    Blobs ids;
    for (std::string& each : std::exchange(expected_ids_, {})) {
      const auto [entry, is_new] = known_ids_.try_emplace(std::move(each), Time::min());
      if (is_new) ids.add(entry->first);
    }
    connection_.lock_exclusive();
    const Result rows =
        connection_.query("SELECT id, until FROM publish_ids WHERE id = ANY ($1)", ids);
    for (int row = 0; row < rows.size(); ++row) {
      known_ids_.find(rows.bytes(row, 0))->second = rows.time(row, 1);
    }
  }
  const bool is_repeat = known_ids_.find(id)->second > now;
  session_.must_await_standbys |= is_repeat;
  return is_repeat;
}

void JobTables::remember(std::string_view id, Time until) {
  known_ids_[std::string(id)] = unsaved_ids_[std::string(id)] = until;
}

void JobTables::save_ids() {
  if (unsaved_ids_.empty()) return;
  Blobs ids;
  Numbers times;
  for (const auto& [id, until] : std::exchange(unsaved_ids_, {})) {
    ids.add(id);
    times.add(connection_.stored(until));
  }
  connection_.lock_exclusive();
  connection_.send(
      "INSERT INTO publish_ids SELECT unnest($1), unnest($2) "
      "ON CONFLICT (id) DO UPDATE SET until = excluded.until",
      ids, times);
}

}  // namespace holler::postgres
