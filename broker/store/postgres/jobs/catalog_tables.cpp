#include "broker/store/postgres/jobs/catalog_tables.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/store/record.h"
#include "broker/store/store.h"

namespace holler::postgres {
namespace {

// Empty settings have no checksum, as in the rows from before version 4.
std::string seal_settings(std::string settings) {
  if (!settings.empty()) store::seal(settings, 0);
  return settings;
}

std::string unseal_settings(std::string_view record, std::string_view queue_name) {
  if (record.empty()) return {};
  if (const auto settings = store::unseal(record, 0)) return std::string(*settings);
  throw store::StoreError(
      store::StoreError::Kind::kUndone,
      fmt::format("the settings of the queue {} in PostgreSQL are damaged; restore a backup",
                  core::quote(queue_name)));
}

}  // namespace

std::vector<store::Namespace> CatalogTables::namespaces() {
  const Result rows = connection_.query("SELECT id, name FROM namespaces ORDER BY id");
  std::vector<store::Namespace> all;
  all.reserve(static_cast<std::size_t>(rows.size()));
  for (int row = 0; row < rows.size(); ++row) all.push_back({rows.number(row), rows.text(row, 1)});
  return all;
}

store::NamespaceId CatalogTables::create_namespace(std::string_view name) {
  connection_.lock_exclusive();
  const Result found = connection_.query("SELECT id FROM namespaces WHERE name = $1", name);
  session_.must_await_standbys = true;
  if (found.size() > 0) return found.number();
  session_.change_catalog();
  return connection_.query("INSERT INTO namespaces (name) VALUES ($1) RETURNING id", name).number();
}

std::vector<store::QueueRecord> CatalogTables::queues() {
  const Result rows = connection_.query(R"(
SELECT id, name, attempts, backoff, deadline, max, ttl, weighed, dead_letters, settings, namespace,
       pattern
FROM queues LEFT JOIN bindings ON queue = id ORDER BY id, pattern)");
  std::vector<store::QueueRecord> records;
  for (int row = 0; row < rows.size(); ++row) {
    if (records.empty() || records.back().id != rows.number(row, 0)) {
      records.push_back({.id = rows.number(row, 0),
                         .name = rows.text(row, 1),
                         .policy = {.attempts = static_cast<std::uint32_t>(rows.number(row, 2)),
                                    .backoff = rows.duration(row, 3),
                                    .deadline = rows.duration(row, 4),
                                    .max = static_cast<std::uint64_t>(rows.number(row, 5)),
                                    .ttl = rows.duration(row, 6),
                                    .weighed = rows.number(row, 7) != 0},
                         .dead_letters = rows.number(row, 8),
                         .settings = unseal_settings(rows.bytes(row, 9), rows.bytes(row, 1)),
                         .namespace_id = rows.number(row, 10)});
    }
    if (!rows.is_null(row, 11)) records.back().patterns.push_back(rows.text(row, 11));
  }
  return records;
}

store::QueueId CatalogTables::create_queue(const store::QueueRecord& queue, store::QueueId id) {
  session_.change_catalog();
  const store::Policy& policy = queue.policy;
  return connection_
      .query(R"(
INSERT INTO queues
  (id, namespace, name, attempts, backoff, deadline, max, ttl, weighed, dead_letters, settings)
VALUES (coalesce(nullif($1, 0), nextval('queues_id_seq')), $2, $3, $4, $5, $6, $7, $8, $9 <> 0, $10, $11)
RETURNING id)",
             id, queue.namespace_id, queue.name, policy.attempts, policy.backoff, policy.deadline,
             policy.max, policy.ttl, policy.weighed, queue.dead_letters,
             seal_settings(queue.settings))
      .number();
}

void CatalogTables::update_queue(const store::QueueRecord& queue) {
  session_.change_catalog();
  const store::Policy& policy = queue.policy;
  connection_.send(R"(
UPDATE queues SET (attempts, backoff, deadline, max, ttl, weighed, dead_letters, settings) =
  ($2, $3, $4, $5, $6, $7 <> 0, $8, $9) WHERE id = $1)",
                   queue.id, policy.attempts, policy.backoff, policy.deadline, policy.max,
                   policy.ttl, policy.weighed, queue.dead_letters, seal_settings(queue.settings));
}

void CatalogTables::drop_queue(store::QueueId queue) {
  session_.change_catalog();
  connection_.send("DELETE FROM queues WHERE id = $1", queue);
}

void CatalogTables::bind(store::QueueId queue, std::string_view pattern) {
  session_.change_catalog();
  connection_.send("INSERT INTO bindings VALUES ($1, $2) ON CONFLICT DO NOTHING", queue, pattern);
}

void CatalogTables::unbind(store::QueueId queue, std::string_view pattern) {
  session_.change_catalog();
  connection_.send("DELETE FROM bindings WHERE queue = $1 AND pattern = $2", queue, pattern);
}

std::vector<store::Definition> CatalogTables::definitions() {
  const Result rows =
      connection_.query("SELECT key, value, namespace FROM definitions ORDER BY namespace, key");
  std::vector<store::Definition> all;
  all.reserve(static_cast<std::size_t>(rows.size()));
  for (int row = 0; row < rows.size(); ++row) {
    all.push_back({rows.text(row, 0), rows.text(row, 1), rows.number(row, 2)});
  }
  return all;
}

void CatalogTables::define(std::span<const store::Definition> definitions) {
  for (const auto& [key, value, namespace_id] : definitions) {
    session_.change_catalog();
    connection_.send("DELETE FROM definitions WHERE namespace = $1 AND digest = sha256($2)",
                     namespace_id, key);
    if (value.empty()) continue;
    connection_.send("INSERT INTO definitions VALUES (sha256($1), $1, $2, $3)", key, value,
                     namespace_id);
  }
}

}  // namespace holler::postgres
