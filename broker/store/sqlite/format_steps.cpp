#include "broker/store/legacy_queues.h"
#include "broker/store/sqlite/format.h"
#include "broker/store/sqlite/jobs/catalog_tables.h"

// The schema, as the steps that built it. docs/storage-internals.md describes the result.
namespace holler::sqlite {
namespace {

constexpr const char* kFormatOne = R"(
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
CREATE TABLE job_messages (last INTEGER PRIMARY KEY, starts BLOB NOT NULL, records BLOB NOT NULL);
CREATE TABLE runs (
  queue INTEGER NOT NULL,
  last INTEGER NOT NULL,
  count INTEGER NOT NULL,
  state INTEGER NOT NULL,
  priority INTEGER NOT NULL,
  attempts INTEGER NOT NULL,
  joined INTEGER NOT NULL,
  due INTEGER NOT NULL,
  shift INTEGER NOT NULL,
  key BLOB NOT NULL,
  reason BLOB NOT NULL,
  detail_sum INTEGER NOT NULL,
  extent_sum INTEGER NOT NULL,
  PRIMARY KEY (queue, last)) WITHOUT ROWID;
CREATE INDEX ready_runs ON runs (queue, priority DESC, last) WHERE state = 0 AND due = 0;
CREATE INDEX delayed_runs ON runs (queue, due, last) WHERE due <> 0;
CREATE INDEX held_runs ON runs (queue, last) WHERE state = 2;
CREATE TABLE job_keys (
  queue INTEGER NOT NULL,
  key BLOB NOT NULL,
  place INTEGER NOT NULL,
  PRIMARY KEY (queue, key, place)) WITHOUT ROWID;
CREATE TABLE publish_ids (id BLOB PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX publish_ids_by_age ON publish_ids (until);
CREATE TABLE history (
  seq INTEGER PRIMARY KEY, topic INTEGER NOT NULL, ordinal INTEGER NOT NULL,
  time INTEGER NOT NULL, record BLOB NOT NULL);
CREATE INDEX history_by_topic ON history (topic, ordinal);
CREATE TABLE history_topics (
  id INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE,
  added INTEGER NOT NULL, dropped INTEGER NOT NULL, freed INTEGER NOT NULL,
  last_seq INTEGER NOT NULL, dropped_seq INTEGER NOT NULL, dropped_at INTEGER NOT NULL,
  change INTEGER NOT NULL, due INTEGER);
CREATE INDEX history_topics_due ON history_topics (due) WHERE due IS NOT NULL;
CREATE INDEX history_topics_emptied ON history_topics (last_seq) WHERE dropped = added;
CREATE TABLE history_erased (bucket INTEGER PRIMARY KEY, last_seq INTEGER NOT NULL);
CREATE TABLE history_rules (
  began INTEGER PRIMARY KEY, began_at INTEGER NOT NULL,
  ended INTEGER NOT NULL, ended_at INTEGER NOT NULL,
  pattern BLOB NOT NULL, count INTEGER NOT NULL, age INTEGER NOT NULL);
CREATE TABLE history_skips (landed INTEGER PRIMARY KEY, left_at INTEGER NOT NULL);
CREATE TABLE history_state (
  newest INTEGER NOT NULL, last_change INTEGER NOT NULL, swept INTEGER NOT NULL);
INSERT INTO history_state VALUES (0, 0, 0);
CREATE TABLE damaged (id INTEGER PRIMARY KEY, origin TEXT NOT NULL, record BLOB NOT NULL);
)";

// Stamps and row checksums, by which a store notices lost commits and damaged settings.
constexpr const char* kFormatTwo = R"(
ALTER TABLE history_skips ADD COLUMN has_lost INTEGER NOT NULL DEFAULT 1;
CREATE INDEX history_losses ON history_skips (landed) WHERE has_lost;
ALTER TABLE queues ADD COLUMN checksum INTEGER;
ALTER TABLE bindings ADD COLUMN checksum INTEGER;
ALTER TABLE history_rules ADD COLUMN checksum INTEGER;
CREATE TABLE last_commit (stamp BLOB NOT NULL);
INSERT INTO last_commit VALUES (CAST(randomblob(16) || zeroblob(8) AS BLOB));
CREATE TABLE in_use (value INTEGER NOT NULL);
INSERT INTO in_use VALUES (0);
)";

// Namespaces, settings, shared messages, key-value tables, and indexes to find and list jobs. No
// job or message is rewritten. Tables whose key changes are copied, and rows that are left without
// a checksum get one when the store starts.
//
// convert_queues() finishes the step.
//
// All new tables are made before any old one is dropped. A drop moves the table with the highest
// root page, and `last_commit` must stay where it is for the checks in files/loss.h.
constexpr const char* kFormatThree = R"(
CREATE TABLE namespaces (id INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE, checksum INTEGER);
INSERT INTO namespaces VALUES (0, CAST('/' AS BLOB), NULL);
CREATE TABLE retained (
  id INTEGER PRIMARY KEY, namespace INTEGER NOT NULL, key BLOB NOT NULL, expires INTEGER,
  record BLOB NOT NULL, UNIQUE (namespace, key));
CREATE INDEX retained_by_expiry ON retained (expires) WHERE expires IS NOT NULL;
CREATE TABLE sessions (
  id INTEGER PRIMARY KEY, namespace INTEGER NOT NULL, key BLOB NOT NULL, expires INTEGER,
  record BLOB NOT NULL, UNIQUE (namespace, key));
CREATE INDEX sessions_by_expiry ON sessions (expires) WHERE expires IS NOT NULL;

CREATE TABLE shared_messages (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE shared_references (job INTEGER PRIMARY KEY, message INTEGER NOT NULL);
CREATE INDEX shared_references_by_message ON shared_references (message);
ALTER TABLE runs ADD COLUMN error BLOB NOT NULL DEFAULT x'';
CREATE INDEX blocked_runs ON runs (queue, last) WHERE state = 1 AND due = 0;
CREATE INDEX moved_runs ON runs (queue, last - shift) WHERE shift <> 0;

CREATE TABLE new_queues (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  namespace INTEGER NOT NULL,
  name BLOB,
  settings BLOB NOT NULL,
  dead_letters INTEGER NOT NULL,
  weighed INTEGER NOT NULL,
  jobs INTEGER NOT NULL DEFAULT 0,
  delayed INTEGER NOT NULL DEFAULT 0,
  weight INTEGER NOT NULL DEFAULT 0,
  checksum INTEGER,
  UNIQUE (name, namespace));
INSERT INTO sqlite_sequence SELECT 'new_queues', seq FROM sqlite_sequence WHERE name = 'queues';
INSERT INTO new_queues
  SELECT id, 0, name, x'', dead_letters, weighed, jobs, delayed, weight, NULL FROM queues;
CREATE TABLE new_definitions (
  namespace INTEGER NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL,
  PRIMARY KEY (namespace, key)) WITHOUT ROWID;
INSERT INTO new_definitions SELECT 0, key, value FROM definitions;

CREATE TABLE new_publish_ids (
  namespace INTEGER NOT NULL, id BLOB NOT NULL, until INTEGER NOT NULL,
  PRIMARY KEY (namespace, id)) WITHOUT ROWID;
INSERT INTO new_publish_ids SELECT 0, id, until FROM publish_ids;
CREATE TABLE publish_id_batches (
  until INTEGER NOT NULL, namespace INTEGER NOT NULL, starts BLOB NOT NULL, ids BLOB NOT NULL);
CREATE INDEX publish_id_batches_by_age ON publish_id_batches (until);
INSERT INTO publish_id_batches SELECT until, 0, x'', id FROM publish_ids ORDER BY until;

ALTER TABLE history ADD COLUMN starts BLOB NOT NULL DEFAULT x'';
ALTER TABLE history_rules ADD COLUMN namespace INTEGER NOT NULL DEFAULT 0;
UPDATE history_rules SET checksum = NULL;
CREATE TABLE new_history_topics (
  id INTEGER PRIMARY KEY, namespace INTEGER NOT NULL, name BLOB NOT NULL,
  added INTEGER NOT NULL, dropped INTEGER NOT NULL, freed INTEGER NOT NULL,
  last_seq INTEGER NOT NULL, dropped_seq INTEGER NOT NULL, dropped_at INTEGER NOT NULL,
  change INTEGER NOT NULL, due INTEGER, UNIQUE (namespace, name));
INSERT INTO new_history_topics SELECT id, 0, name, added, dropped, freed, last_seq, dropped_seq,
  dropped_at, change, due FROM history_topics;
CREATE TABLE new_history_erased (
  namespace INTEGER NOT NULL, bucket INTEGER NOT NULL, last_seq INTEGER NOT NULL,
  PRIMARY KEY (namespace, bucket)) WITHOUT ROWID;
INSERT INTO new_history_erased SELECT 0, bucket, last_seq FROM history_erased;

DROP TABLE definitions;
ALTER TABLE new_definitions RENAME TO definitions;
DROP TABLE publish_ids;
ALTER TABLE new_publish_ids RENAME TO publish_ids;
DROP TABLE history_topics;
ALTER TABLE new_history_topics RENAME TO history_topics;
DROP TABLE history_erased;
ALTER TABLE new_history_erased RENAME TO history_erased;
CREATE INDEX history_topics_due ON history_topics (due) WHERE due IS NOT NULL;
CREATE INDEX history_topics_emptied ON history_topics (last_seq) WHERE dropped = added;
)";

// The keys of queues' definitions start with 'q'.
void convert_queues(Database& database) {
  const std::string of_queues = "FROM definitions WHERE substr(key, 1, 1) = x'71'";
  store::LegacyQueues legacy;
  database.for_each("SELECT key, value " + of_queues, [&](const Rows& row) {
    legacy.add_definition(row.bytes(0),
                          unseal_definition(store::kDefaultNamespace, row.bytes(0), row.bytes(1)));
  });
  Statement update(database, "UPDATE new_queues SET settings = ? WHERE id = ?");
  database.for_each(
      "SELECT name, attempts, backoff, deadline, max_jobs, ttl, dead_letters, id "
      "FROM queues WHERE name IS NOT NULL",
      [&](const Rows& row) {
        update.run(legacy.settings_of({std::string(row.bytes(0)), row.number(1), row.number(2),
                                       row.number(3), row.number(4), row.number(5), row.number(6)}),
                   row.number(7));
      });
  database.execute("DELETE " + of_queues);
  database.execute("DROP TABLE queues; ALTER TABLE new_queues RENAME TO queues");
}

}  // namespace

std::vector<FormatStep> format_steps() {
  return {{kFormatOne}, {kFormatTwo}, {kFormatThree, convert_queues}};
}

}  // namespace holler::sqlite
