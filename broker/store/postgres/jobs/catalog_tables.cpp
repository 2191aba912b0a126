#include "broker/store/postgres/jobs/catalog_tables.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/store/record.h"

namespace holler::postgres {
namespace {

std::string seal_settings(std::string settings) {
  store::seal(settings, 0);
  return settings;
}

std::string unseal_settings(std::string_view record, std::string_view queue_name) {
  if (const auto settings = store::unseal(record, 0)) return std::string(*settings);
  fail(fmt::format("the settings of the queue {} in PostgreSQL are damaged; restore a backup",
                   core::quote(queue_name)));
}

// The rows of one queue, one for each pattern, must be adjacent.
std::vector<store::QueueRecord> to_queues(const Result& rows) {
  std::vector<store::QueueRecord> records;
  for (const Row row : rows) {
    if (records.empty() || records.back().id != row.number(0)) {
      records.push_back({.id = row.number(0),
                         .name = row.text(1),
                         .dead_letters = row.number(2),
                         .settings = unseal_settings(row.bytes(3), row.bytes(1)),
                         .counts_bytes = row.flag(4),
                         .namespace_id = row.number(5)});
    }
    if (!row.is_null(6)) records.back().patterns.push_back(row.text(6));
  }
  return records;
}

std::vector<store::Definition> to_definitions(const Result& rows) {
  std::vector<store::Definition> all;
  for (const Row row : rows) {
    all.push_back({row.text(0), row.text(1), row.number(2)});
  }
  return all;
}

}  // namespace

std::vector<store::Namespace> CatalogTables::namespaces() {
  const Result rows = connection_.query("SELECT id, name FROM namespaces ORDER BY id");
  std::vector<store::Namespace> all;
  for (const Row row : rows) all.push_back({row.number(0), row.text(1)});
  return all;
}

store::NamespaceId CatalogTables::create_namespace(std::string_view name) {
  connection_.lock_exclusive();
  const Result found = connection_.query("SELECT id FROM namespaces WHERE name = $1", name);
  context_.must_await_standbys = true;
  if (!found.empty()) return found.number();
  context_.change_catalog();
  return connection_.query("INSERT INTO namespaces (name) VALUES ($1) RETURNING id", name).number();
}

std::vector<store::QueueRecord> CatalogTables::queues() {
  return to_queues(connection_.query(R"(
SELECT id, name, dead_letters, settings, weighed, namespace, pattern
FROM queues LEFT JOIN bindings ON queue = id ORDER BY id, pattern)"));
}

store::QueueId CatalogTables::create_queue(const store::QueueRecord& queue, store::QueueId id) {
  connection_.lock_exclusive();
  if (id == 0) id = connection_.query("SELECT nextval('queues_id_seq')").number();
  context_.change_catalog({.queue = id});
  connection_.query(R"(
INSERT INTO queues (id, namespace, name, dead_letters, settings, weighed)
VALUES ($1, $2, $3, $4, $5, $6 <> 0))",
                    id, queue.namespace_id, queue.name, queue.dead_letters,
                    seal_settings(queue.settings), queue.counts_bytes);
  return id;
}

void CatalogTables::update_queue(const store::QueueRecord& queue) {
  context_.change_catalog({.queue = queue.id});
  connection_.send(
      "UPDATE queues SET (dead_letters, settings, weighed) = ($2, $3, $4 <> 0) WHERE id = $1",
      queue.id, queue.dead_letters, seal_settings(queue.settings), queue.counts_bytes);
}

void CatalogTables::drop_queue(store::QueueId queue) {
  context_.change_catalog({.queue = queue});
  connection_.send("DELETE FROM queues WHERE id = $1", queue);
}

void CatalogTables::bind(store::QueueId queue, std::string_view pattern) {
  context_.change_catalog({.queue = queue});
  connection_.send("INSERT INTO bindings VALUES ($1, $2) ON CONFLICT DO NOTHING", queue, pattern);
}

void CatalogTables::unbind(store::QueueId queue, std::string_view pattern) {
  context_.change_catalog({.queue = queue});
  connection_.send("DELETE FROM bindings WHERE queue = $1 AND pattern = $2", queue, pattern);
}

std::vector<store::Definition> CatalogTables::definitions() {
  return to_definitions(
      connection_.query("SELECT key, value, namespace FROM definitions ORDER BY namespace, key"));
}

void CatalogTables::define(std::span<const store::Definition> definitions) {
  for (const auto& [key, value, namespace_id] : definitions) {
    context_.change_catalog(
        value.empty() ? CatalogChange()
                      : CatalogChange{.namespace_id = namespace_id, .definition_key = key});
    connection_.send("DELETE FROM definitions WHERE namespace = $1 AND digest = sha256($2)",
                     namespace_id, key);
    if (value.empty()) continue;
    connection_.send("INSERT INTO definitions VALUES (sha256($1), $1, $2, $3)", key, value,
                     namespace_id);
  }
}

std::optional<store::CatalogDiff> CatalogTables::changes_since(std::int64_t version) {
  const Result rows = connection_.query(
      "SELECT version, queue, digest = '' FROM catalog_changes WHERE version > $1 ORDER BY version",
      version);
  store::CatalogDiff changes;
  Numbers ids;
  // Each version has a row, unless it was trimmed or is a jump after a restore.
  std::int64_t reached = version;
  for (const Row row : rows) {
    if (row.number(0) > reached + 1) return std::nullopt;
    reached = row.number(0);
    if (const store::QueueId id = row.number(1); id == 0) {
      changes.has_others |= row.flag(2);
    } else if (changes.queue_ids.insert(id).second) {
      ids.add(id);
    }
  }
  if (reached != context_.catalog_version) return std::nullopt;

  changes.queues = to_queues(connection_.query(R"(
SELECT id, name, dead_letters, settings, weighed, namespace, pattern
FROM queues LEFT JOIN bindings ON queue = id WHERE id = ANY ($1) ORDER BY id, pattern)",
                                               ids));
  // LIMIT keeps the planner from scanning all definitions.
  changes.definitions = to_definitions(connection_.query(R"(
SELECT key, value, c.namespace FROM catalog_changes c, LATERAL (
  SELECT key, value FROM definitions WHERE (namespace, digest) = (c.namespace, c.digest) LIMIT 1) d
WHERE version > $1)",
                                                         version));
  return changes;
}

}  // namespace holler::postgres
