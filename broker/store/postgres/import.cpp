#include "broker/store/postgres/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <tuple>
#include <unordered_set>

#include "broker/store/postgres/history/history_log.h"
#include "broker/store/postgres/jobs/catalog_tables.h"
#include "broker/store/postgres/key_value_table.h"
#include "broker/store/postgres/schema/schema.h"
#include "broker/store/record.h"

namespace holler::postgres {
namespace {

// Gathers rows for a statement that has an array for each column.
template <class... Arrays>
class Batch {
 public:
  Batch(Connection& connection, std::string_view sql) : connection_(connection), sql_(sql) {}

  void add(const auto&... row) {
    rows_.add(row...);
    const auto bytes = [](const Arrays&... column) { return (column.encoded().size() + ...); };
    if (std::apply(bytes, rows_.arrays) >= 2 * core::kMiB) flush();
  }

  // Waits for the server, which bounds the memory in use.
  void flush() {
    if (!rows_.empty()) connection_.query(sql_, std::exchange(rows_, {}));
  }

 private:
  Connection& connection_;
  std::string_view sql_;
  Columns<Arrays...> rows_;
};

// Writes what an export gives it, in the connection's transaction.
class Importer final : public store::ExportTarget {
 public:
  explicit Importer(StoreContext& context) : context_(context), connection_(context.connection) {}

  void add_namespace(const store::Namespace& added) override {
    connection_.send("INSERT INTO namespaces VALUES ($1, $2)", added.id, added.name);
  }

  void add_queue(const store::QueueRecord& queue) override {
    catalog_.create_queue(queue, queue.id);
    for (const std::string& pattern : queue.patterns) catalog_.bind(queue.id, pattern);
    ++imported_.queues;
    imported_.patterns += queue.patterns.size();
  }

  void add_definition(const store::Definition& definition) override {
    catalog_.define({&definition, 1});
    ++imported_.definitions;
  }

  void add_job(const StoredJob& stored) override {
    const store::Job& job = stored.job;
    if (stored.shared_message == 0) {
      store::pack(record_, job.message, 0);
    } else {
      add_shared_body(stored.shared_message, job.message);
      record_.clear();
    }
    jobs_.add(stored.queue, static_cast<std::int64_t>(++imported_.jobs),
              connection_.server_time(job.joined), job.due ? connection_.server_time(*job.due) : 0,
              job.attempts, static_cast<std::int64_t>(job.message.size()),
              std::ssize(job.message.payload), job.priority, job.lasting_id, stored.shared_message,
              job.key, job.reason, job.last_error, record_);
  }

  void set_next_lasting_id(store::LastingId next) override { next_lasting_id_ = next; }

  void add_publish_id(store::NamespaceId namespace_id, std::string_view id,
                      core::Time until) override {
    ids_.add(id, connection_.server_time(until), namespace_id);
    ++imported_.publish_ids;
  }

  void add_retained(store::NamespaceId namespace_id,
                    const store::KeyValueStore::Entry& entry) override {
    retained_.put(namespace_id, entry);
  }
  void add_session(store::NamespaceId namespace_id,
                   const store::KeyValueStore::Entry& entry) override {
    sessions_.put(namespace_id, entry);
  }

  void add_rule(const store::KeepRule& rule) override {
    connection_.send("INSERT INTO history_rules VALUES ($1, $2, $3, $4)", rule.pattern, rule.count,
                     rule.age, rule.namespace_id);
    ++imported_.rules;
  }

  void add_topic(const Topic& topic) override {
    topics_.add(topic.name, topic.added, topic.dropped, topic.first_seq, topic.last_seq,
                topic.dropped_seq, connection_.server_time(topic.dropped_at), topic.namespace_id);
  }

  void add_message(const Message& message) override {
    record_.clear();
    if (message.content) {
      store::pack(record_, *message.content, static_cast<std::uint64_t>(message.seq));
      ++imported_.messages;
    }
    history_bytes_ += record_.size() + kBytesPerKeptRow;
    messages_.add(message.seq, message.ordinal, connection_.server_time(message.time),
                  message.topic, record_, message.namespace_id);
  }

  void add_erased(store::NamespaceId namespace_id, std::int64_t bucket,
                  std::int64_t last_seq) override {
    connection_.send("INSERT INTO history_erased VALUES ($1, $2, $3)", bucket, last_seq,
                     namespace_id);
  }
  void add_skip(std::int64_t from, std::int64_t to, bool has_lost) override {
    connection_.send("INSERT INTO history_skips VALUES ($1, $2, $3 <> 0)", to, from, has_lost);
  }
  void set_newest(std::int64_t seq) override { imported_.newest = seq; }

  void add_damaged(std::string_view origin, std::string_view record) override {
    damaged_.add(origin, record);
    ++imported_.damaged;
  }

  Imported finish() {
    jobs_.flush();
    shared_bodies_.flush();
    retained_.flush();
    sessions_.flush();
    ids_.flush();
    topics_.flush();
    messages_.flush();
    damaged_.flush();
    connection_.send("UPDATE history_state SET newest = $1, bytes = $2", imported_.newest,
                     history_bytes_);
    connection_.send(
        R"(
INSERT INTO shared_bodies
SELECT body, max(size), count(*), max((SELECT namespace FROM queues WHERE id = queue))
FROM jobs WHERE shared GROUP BY body)");
    connection_.send("SELECT recount_namespaces()");
    context_.change_catalog();
    // So that the first broker begins an epoch: the directory may have been an older copy.
    connection_.send(
        "UPDATE store SET server_start = NULL, written_by = pg_current_xact_id()::xid");
    // A new job's place is also its lasting id, so it must be above the imported ones of both.
    connection_.send(R"(
SELECT setval('places', greatest($1 + 1, $2)), setval('queues_id_seq', (SELECT max(id) FROM queues)),
  setval('namespaces_id_seq', (SELECT nullif(max(id), 0) FROM namespaces)))",
                     imported_.jobs, next_lasting_id_);
    connection_.commit();
    return imported_;
  }

 private:
  // The body's id is the negated number of the message, which new_body() never gives out.
  void add_shared_body(std::int64_t message, const core::OwnedMessage& content) {
    constexpr std::size_t kMaxRemembered = 500'000;
    if (sent_bodies_.size() >= kMaxRemembered) sent_bodies_.clear();
    if (!sent_bodies_.insert(message).second) return;
    store::pack(record_, content, 0);
    shared_bodies_.add(-message, record_);
  }

  StoreContext& context_;
  Connection& connection_;
  CatalogTables catalog_{context_};
  QueueCounts counts_{connection_};
  KeyValueTable retained_{KeyValueTable::kRetained, context_, counts_};
  KeyValueTable sessions_{KeyValueTable::kSessions, context_, counts_};
  Imported imported_;
  store::LastingId next_lasting_id_ = 0;
  std::unordered_set<std::int64_t> sent_bodies_;  // Only saves sending them again.
  std::size_t history_bytes_ = 0;
  std::string record_;

  Batch<Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers,
        Blobs, Blobs, Blobs, Blobs>
      jobs_{connection_, R"(
INSERT INTO jobs (queue, place, joined, due, holder, attempts, size, weight, priority, behind, body,
                  key, reason, record, lasting_id, shared, last_error)
SELECT q, p, joined, due, 0, attempts, size, weight, priority,
  k <> '' AND (p > min(p) OVER (PARTITION BY q, k) OR EXISTS (SELECT FROM first_of_key(q, k))),
  CASE WHEN message <> 0 THEN -message WHEN length(record) > 1500 THEN new_body(record) END,
  nullif(k, ''), reason, CASE WHEN message = 0 AND length(record) <= 1500 THEN record END,
  nullif(lasting_id, p), message <> 0, error
FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) given
  (q, p, joined, due, attempts, size, weight, priority, lasting_id, message, k, reason, error, record))"};
  Batch<Numbers, Blobs> shared_bodies_{connection_, R"(
INSERT INTO bodies OVERRIDING SYSTEM VALUE SELECT * FROM unnest($1, $2) ON CONFLICT DO NOTHING)"};
  Batch<Blobs, Numbers, Numbers> ids_{connection_,
                                      "INSERT INTO publish_ids SELECT * FROM unnest($1, $2, $3)"};
  // Each is due at once, so the first broker to tidy works out its real due time.
  Batch<Blobs, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers> topics_{connection_,
                                                                                      R"(
INSERT INTO history_topics
  (name, added, dropped, first_seq, last_seq, dropped_seq, dropped_at, namespace, due)
SELECT *, 0 FROM unnest($1, $2, $3, $4, $5, $6, $7, $8))"};
  Batch<Numbers, Numbers, Numbers, Blobs, Blobs, Numbers> messages_{connection_, R"(
INSERT INTO history (seq, ordinal, time, topic, record, namespace, origin, note)
SELECT *, 0, '' FROM unnest($1, $2, $3, $4, $5, $6))"};
  Batch<Blobs, Blobs> damaged_{connection_,
                               "INSERT INTO damaged (origin, record) SELECT * FROM unnest($1, $2)"};
};

// False if the table does not exist, as in an older version of the schema.
bool has_rows(Connection& connection, std::string_view table, std::string_view condition = "true") {
  return connection.query(fmt::format("SELECT to_regclass('{}') IS NOT NULL", table)).flag() &&
         !connection.query(fmt::format("SELECT FROM {} WHERE {} LIMIT 1", table, condition))
              .empty();
}

// Also keeps brokers from joining until the transaction ends.
void require_unused(Connection& connection) {
  constexpr auto kDataTables = std::to_array<std::string_view>(
      {"queues", "definitions", "jobs", "publish_ids", "history_rules", "damaged", "history_topics",
       "history_erased", "retained", "client_sessions"});
  lock_schema(connection);
  if (std::ranges::any_of(kDataTables, [&](auto table) { return has_rows(connection, table); }) ||
      has_rows(connection, "namespaces", "id <> 0")) {
    fail("the store in PostgreSQL already has data; --store must name an empty one");
  }
  if (has_rows(connection, "brokers", "seen + lease > clock_timestamp()")) {
    fail("a broker is using the store in PostgreSQL; stop it first");
  }
}

}  // namespace

Imported import_store(const std::string& url,
                      const std::function<void(store::ExportTarget&)>& source) {
  constexpr core::Duration kTimeout = std::chrono::minutes(10);
  StoreContext context{Connection({.url = url, .timeout = kTimeout, .idle_timeout = 6 * kTimeout})};
  Connection& connection = context.connection;
  require_unused(connection);  // First, so that a store in use is not upgraded.
  prepare_schema(connection, schema_steps());
  connection.set_time(std::chrono::floor<core::Duration>(std::chrono::system_clock::now()));
  require_unused(connection);
  connection.send("DELETE FROM history_skips");
  connection.send("DELETE FROM key_starts");  // The places begin again.
  Importer importer(context);
  source(importer);
  return importer.finish();
}

}  // namespace holler::postgres
