#include "broker/store/postgres/import.h"

#include <chrono>
#include <tuple>

#include "broker/store/postgres/history/history_log.h"
#include "broker/store/postgres/schema/schema.h"
#include "broker/store/sqlite/record.h"
#include "broker/store/store.h"

namespace holler::postgres {
namespace {

using store::StoreError;

// Gathers rows for a statement that has an array for each column.
template <class... Columns>
class Batch {
 public:
  Batch(Connection& connection, std::string_view sql) : connection_(connection), sql_(sql) {}

  void add(const auto&... values) {
    std::size_t bytes = 0;
    std::apply(
        [&](Columns&... columns) {
          (columns.add(values), ...);
          bytes = (columns.encoded().size() + ...);
        },
        columns_);
    if (bytes >= 2 * core::kMiB) flush();
  }

  // It waits, so that nothing piles up.
  void flush() {
    if (std::get<0>(columns_).empty()) return;
    std::apply([&](const Columns&... columns) { connection_.query(sql_, columns...); }, columns_);
    columns_ = {};
  }

 private:
  Connection& connection_;
  std::string_view sql_;
  std::tuple<Columns...> columns_;
};

class Importer final : public store::StoreSink {
 public:
  explicit Importer(Connection& connection) : connection_(connection) {}

  void add_queue(const store::QueueRecord& queue) override {
    const store::Policy& policy = queue.policy;
    connection_.send("INSERT INTO queues VALUES ($1, $2, $3, $4, $5, $6, $7, $8 <> 0, $9)",
                     queue.id, queue.name, policy.attempts, policy.backoff, policy.deadline,
                     policy.max, policy.ttl, policy.weighed, queue.dead_letters);
    for (const std::string& pattern : queue.patterns) {
      connection_.send("INSERT INTO bindings VALUES ($1, $2)", queue.id, pattern);
    }
    ++imported_.queues;
    imported_.patterns += queue.patterns.size();
  }

  void add_definition(const store::Definition& definition) override {
    connection_.send("INSERT INTO definitions VALUES (sha256($1), $1, $2)", definition.key,
                     definition.value);
    ++imported_.definitions;
  }

  void add_job(const StoredJob& stored) override {
    const store::Job& job = stored.job;
    sqlite::pack(record_, job.content, 0);
    jobs_.add(stored.queue, static_cast<std::int64_t>(++imported_.jobs),
              connection_.stored(job.joined), stored.due ? connection_.stored(*stored.due) : 0,
              job.attempts, static_cast<std::int64_t>(job.content.size()),
              std::ssize(job.content.payload), stored.priority, stored.key, job.reason, record_);
  }

  void add_publish_id(std::string_view id, core::Time until) override {
    ids_.add(id, connection_.stored(until));
    ++imported_.publish_ids;
  }

  void add_rule(const store::KeepRule& rule) override {
    connection_.send("INSERT INTO history_rules VALUES ($1, $2, $3)", rule.pattern, rule.count,
                     rule.age);
    ++imported_.rules;
  }

  void add_topic(const Topic& topic) override {
    topics_.add(topic.name, topic.added, topic.dropped, topic.first_seq, topic.last_seq,
                topic.dropped_seq, connection_.stored(topic.dropped_at));
  }

  void add_message(const Message& message) override {
    record_.clear();
    if (message.content) {
      sqlite::pack(record_, *message.content, static_cast<std::uint64_t>(message.seq));
      ++imported_.messages;
    }
    history_bytes_ += record_.size() + kBytesPerKeptRow;
    messages_.add(message.seq, message.ordinal, connection_.stored(message.time), message.topic,
                  record_);
  }

  void add_erased(std::int64_t bucket, std::int64_t last_seq) override {
    connection_.send("INSERT INTO history_erased VALUES ($1, $2)", bucket, last_seq);
  }
  void add_skip(std::int64_t left_at, std::int64_t landed, bool has_lost) override {
    connection_.send("INSERT INTO history_skips VALUES ($1, $2, $3 <> 0)", landed, left_at,
                     has_lost);
  }
  void set_newest(std::int64_t seq) override { imported_.newest = seq; }

  void add_damaged(std::string_view origin, std::string_view record) override {
    damaged_.add(origin, record);
    ++imported_.damaged;
  }

  Imported finish() {
    jobs_.flush();
    ids_.flush();
    topics_.flush();
    messages_.flush();
    damaged_.flush();
    connection_.send("UPDATE history_state SET newest = $1, bytes = $2", imported_.newest,
                     history_bytes_);
    connection_.send("UPDATE catalog_version SET version = version + 1");
    // So that the first broker begins an epoch: the directory may have been an older copy.
    connection_.send(
        "UPDATE store SET server_start = NULL, written_by = pg_current_xact_id()::xid");
    connection_.send(
        "SELECT setval('places', $1 + 1), "
        "setval(pg_get_serial_sequence('queues', 'id'), (SELECT max(id) FROM queues))",
        imported_.jobs);
    connection_.commit();
    return imported_;
  }

 private:
  Connection& connection_;
  Imported imported_;
  std::size_t history_bytes_ = 0;
  std::string record_;

  Batch<Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers, Blobs, Blobs, Blobs>
      jobs_{connection_, R"(
INSERT INTO jobs (queue, place, joined, due, holder, attempts, size, weight, priority, behind, body,
                  key, reason, record)
SELECT q, p, joined, due, 0, attempts, size, weight, priority,
  k <> '' AND (p > min(p) OVER (PARTITION BY q, k) OR
    EXISTS (SELECT FROM first_of_key(q, k))),
  CASE WHEN length(record) > 1500 THEN new_body(record) END, nullif(k, ''), reason,
  CASE WHEN length(record) <= 1500 THEN record END
FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
  given (q, p, joined, due, attempts, size, weight, priority, k, reason, record))"};
  Batch<Blobs, Numbers> ids_{connection_, "INSERT INTO publish_ids SELECT * FROM unnest($1, $2)"};
  // They are due at once, and the first broker to tidy works out when they are next.
  Batch<Blobs, Numbers, Numbers, Numbers, Numbers, Numbers, Numbers> topics_{connection_, R"(
INSERT INTO history_topics (name, added, dropped, first_seq, last_seq, dropped_seq, dropped_at, due)
SELECT *, 0 FROM unnest($1, $2, $3, $4, $5, $6, $7))"};
  Batch<Numbers, Numbers, Numbers, Blobs, Blobs> messages_{connection_, R"(
INSERT INTO history (seq, ordinal, time, topic, record, origin, note)
SELECT *, 0, '' FROM unnest($1, $2, $3, $4, $5))"};
  Batch<Blobs, Blobs> damaged_{connection_,
                               "INSERT INTO damaged (origin, record) SELECT * FROM unnest($1, $2)"};
};

void require_unused(Connection& connection) {
  const Result found = connection.query(R"(
SELECT EXISTS (SELECT FROM queues) OR EXISTS (SELECT FROM definitions) OR EXISTS (SELECT FROM jobs)
    OR EXISTS (SELECT FROM publish_ids) OR EXISTS (SELECT FROM history_rules)
    OR EXISTS (SELECT FROM damaged) OR EXISTS (SELECT FROM history_topics)
    OR EXISTS (SELECT FROM history_erased),
  EXISTS (SELECT FROM brokers WHERE seen + lease > clock_timestamp()))");
  if (found.number(0, 0) != 0) {
    throw StoreError(StoreError::Kind::kUndone,
                     "the store in PostgreSQL already has data; --store must name an empty one");
  }
  if (found.number(0, 1) != 0) {
    throw StoreError(StoreError::Kind::kUndone,
                     "a broker is using the store in PostgreSQL; stop it first");
  }
}

}  // namespace

Imported import_store(const std::string& url,
                      const std::function<void(store::StoreSink&)>& source) {
  constexpr core::Duration kTimeout = std::chrono::minutes(10);
  Connection connection({.url = url, .timeout = kTimeout, .idle_timeout = 6 * kTimeout});
  prepare_schema(connection, schema_steps());
  connection.set_time(std::chrono::floor<core::Duration>(std::chrono::system_clock::now()));
  lock_schema(connection);  // So that no broker joins meanwhile.
  require_unused(connection);
  connection.send("DELETE FROM history_skips");
  Importer importer(connection);
  source(importer);
  return importer.finish();
}

}  // namespace holler::postgres
