#include "broker/store/postgres/history/history_tables.h"

#include <algorithm>
#include <map>
#include <vector>

#include "broker/store/erased_topics.h"
#include "broker/store/postgres/batching.h"
#include "broker/store/postgres/history/history_replay.h"

namespace holler::postgres {
namespace {

constexpr int kTopicsPerStep = 500;
constexpr std::size_t kMessagesPerStep = 4000;
// Each is a round trip, and all other clients wait for them.
constexpr std::size_t kMaxCountLookups = 256;

// For each topic, how many of its messages no rule wants, and when the next gets too old. It has a
// row of arguments for each topic and rule: $1 the name, $2 the count, $3 the age. $4 is the time,
// and $5 the namespace.
constexpr std::string_view kRetention = R"(
WITH retention AS MATERIALIZED (
  SELECT r.name, min(h.ordinal) - 1 AS unwanted, min(h.time + nullif(r.age, 0)) AS expiry
  FROM unnest($1, $2, $3) r (name, count, age) LEFT JOIN LATERAL (
    SELECT ordinal, time FROM history
    WHERE namespace = $5 AND topic = r.name AND (r.age = 0 OR time > $4 - r.age) AND ordinal > (
      SELECT greatest(dropped, added - r.count) FROM history_topics
      WHERE namespace = $5 AND name = r.name)
    ORDER BY ordinal LIMIT 1) h ON true
  GROUP BY r.name))";

constexpr std::string_view kDrop = R"(
UPDATE history_topics t SET dropped = coalesce(v.unwanted, t.added), dropped_at = $4,
  trim = nextval('history_trims'),
  (dropped_seq, dropped_time) = (
    SELECT seq, time FROM history
    WHERE namespace = $5 AND topic = t.name AND ordinal >= coalesce(v.unwanted, t.added)
    ORDER BY ordinal LIMIT 1)
FROM retention v
WHERE t.namespace = $5 AND t.name = v.name AND t.name = ANY ($1)
  AND t.dropped < coalesce(v.unwanted, t.added))";

constexpr std::string_view kDelete = R"(
WITH gone AS (DELETE FROM history WHERE seq = ANY (ARRAY(
  SELECT seq FROM (
    SELECT h.seq, sum(h.size) OVER (ROWS UNBOUNDED PRECEDING) - h.size AS before
    FROM history_topics t CROSS JOIN LATERAL (
      SELECT seq, time, octet_length(record) AS size FROM history
      WHERE namespace = $6 AND topic = t.name AND ordinal > t.freed AND ordinal <= t.dropped
      ORDER BY ordinal LIMIT $3) h
    WHERE t.namespace = $6 AND t.name = ANY ($1) AND h.time <= $2 LIMIT $3) candidates
  WHERE before < $4)) RETURNING octet_length(record) + $5 AS size),
counted AS (
  UPDATE history_state SET bytes = bytes - (SELECT sum(size) FROM gone) WHERE EXISTS (TABLE gone))
SELECT add_namespace_bytes($6, -sum(size)) FROM gone)";

// Sets when each topic is next due. $6 is the grace period, and $7 how long a topic with no
// messages is remembered.
constexpr std::string_view kSchedule = R"(
UPDATE history_topics t SET (freed, due) = (
  SELECT coalesce(min(h.ordinal) - 1, t.added), CASE
    WHEN count(*) = 0 THEN t.dropped_at + $7
    WHEN min(h.ordinal) <= t.dropped THEN least(v.expiry, min(h.time) + $6)
    ELSE v.expiry END
  FROM (SELECT ordinal, time FROM history
        WHERE namespace = $5 AND topic = t.name AND ordinal > t.freed ORDER BY ordinal LIMIT 1) h)
FROM retention v WHERE t.namespace = $5 AND t.name = v.name AND t.name = ANY ($1))";

constexpr std::string_view kErase = R"(
WITH gone AS (
  DELETE FROM history_topics
  WHERE namespace = $4 AND name = ANY ($1) AND freed = added AND dropped_at <= $3
  RETURNING name, last_seq),
noted AS (
  INSERT INTO history_erased AS e
  SELECT b.bucket, max(last_seq), $4
  FROM gone JOIN unnest($1, $2) b (name, bucket) USING (name) GROUP BY 1
  ON CONFLICT (namespace, bucket) DO UPDATE SET last_seq = greatest(e.last_seq, excluded.last_seq))
SELECT add_namespace_bytes($4, -sum(key_bytes(name))) FROM gone)";

std::string name_after_last(const Result& topics) { return topics.back().text(0) + '\0'; }

}  // namespace

void HistoryTables::keep(const store::KeepRule& rule, core::Time now) {
  context_.change_catalog();
  apply_current_rules(rule.namespace_id, rule.pattern, now);
  const Result old = connection_.query(
      "SELECT count, age FROM history_rules WHERE namespace = $1 AND pattern = $2",
      rule.namespace_id, rule.pattern);
  connection_.send(
      "INSERT INTO history_rules VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (namespace, pattern) DO UPDATE SET count = $2, age = $3",
      rule.pattern, rule.count, rule.age, rule.namespace_id);
  const auto age_limit = [](core::Duration age) {
    return age == core::Duration(0) ? core::Duration::max() : age;
  };
  rules_changed(!old.empty() &&
                (rule.count < old.amount(0) || age_limit(rule.age) < age_limit(old.duration(1))));
}

void HistoryTables::forget(std::string_view pattern, core::Time /*now*/,
                           store::NamespaceId namespace_id) {
  context_.change_catalog();
  connection_.send("DELETE FROM history_rules WHERE namespace = $1 AND pattern = $2", namespace_id,
                   pattern);
  rules_changed(/*narrows=*/true);
}

bool HistoryTables::is_at_count(std::string_view topic, store::NamespaceId namespace_id) {
  std::pair key(namespace_id, std::string(topic));
  if (const auto known = at_count_.find(key); known != at_count_.end()) return known->second;
  if (at_count_.size() >= kMaxCountLookups) return false;
  const Result kept = connection_.query(
      "SELECT added - dropped FROM history_topics WHERE namespace = $1 AND name = $2", namespace_id,
      topic);
  const bool is_at =
      !kept.empty() && kept.number() >= log_.state().rules->max_count(namespace_id, topic);
  at_count_.emplace(std::move(key), is_at);
  return is_at;
}

void HistoryTables::rules_changed(bool narrows) {
  connection_.send("UPDATE history_state SET rules_version = rules_version + 1");
  if (narrows) connection_.send("UPDATE history_state SET sweep_namespace = 0, sweep = ''");
}

std::unique_ptr<store::HistoryReader> HistoryTables::read(std::string_view pattern,
                                                          std::uint64_t after, std::uint64_t last,
                                                          core::Time now,
                                                          store::NamespaceId namespace_id) {
  auto replay = std::make_unique<HistoryReplay>(connection_, log_, namespace_id, pattern,
                                                as_bigint(after), as_bigint(last), now);
  if (!replay->open()) return nullptr;
  return replay;
}

bool HistoryTables::tidy(core::Time now) {
  constexpr std::string_view kHasWork = R"(
SELECT sweep IS NOT NULL OR (SELECT due FROM history_topics ORDER BY due LIMIT 1) <= $1
FROM history_state)";
  // A step grows with this broker's appends, so that trimming keeps up with them.
  const std::size_t appended = std::min(log_.take_appended_count(), 8 * kMessagesPerStep);
  if (!connection_.query(kHasWork, now).flag()) return false;
  connection_.lock_exclusive();

  const Result unswept = connection_.query(
      R"(
SELECT name, namespace FROM history_topics
WHERE (namespace, name) >= ((SELECT sweep_namespace FROM history_state WHERE sweep IS NOT NULL),
                            (SELECT sweep FROM history_state))
ORDER BY namespace, name LIMIT $1)",
      kTopicsPerStep);
  trim(unswept, now, kMessagesPerStep);
  if (unswept.size() == kTopicsPerStep) {
    connection_.send("UPDATE history_state SET sweep_namespace = $1, sweep = $2",
                     unswept.back().number(1), name_after_last(unswept));
  } else {
    connection_.send("UPDATE history_state SET sweep = NULL WHERE sweep IS NOT NULL");
  }
  trim(connection_.query(
           "SELECT name, namespace FROM history_topics WHERE due <= $1 ORDER BY due LIMIT $2", now,
           kTopicsPerStep + appended / 16),
       now, kMessagesPerStep + appended);
  return connection_.query(kHasWork, now).flag();
}

void HistoryTables::apply_current_rules(store::NamespaceId namespace_id, std::string_view pattern,
                                        core::Time now) {
  for (NameRange range(pattern);;) {
    // An append makes its topic due within the grace period, so the other rows are up to date.
    const Result topics = connection_.query(R"(
SELECT name, namespace FROM history_topics
WHERE namespace = $5 AND name >= $1 AND name < $2 AND dropped < added AND (due <= $3 OR
  (namespace, name) >= (SELECT sweep_namespace, sweep FROM history_state WHERE sweep IS NOT NULL))
ORDER BY name LIMIT $4)",
                                            range.low, range.high, now + 2 * kFeedGrace,
                                            kTopicsPerStep, namespace_id);
    trim(topics, now, 0);
    if (topics.size() < kTopicsPerStep) return;
    range.low = name_after_last(topics);
  }
}

void HistoryTables::trim(const Result& topics, core::Time now, std::size_t most_deleted) {
  std::map<store::NamespaceId, std::vector<std::string_view>> by_namespace;
  for (const Row row : topics) by_namespace[row.number(1)].push_back(row.bytes(0));
  for (const auto& [namespace_id, names] : by_namespace) {
    // Each namespace gets an equal part of the step, rounded up.
    trim_namespace(namespace_id, names, now,
                   (most_deleted + by_namespace.size() - 1) / by_namespace.size());
  }
}

void HistoryTables::trim_namespace(store::NamespaceId namespace_id,
                                   std::span<const std::string_view> topics, core::Time now,
                                   std::size_t most_deleted) {
  const std::shared_ptr<RuleSet> rules = log_.state().rules;
  Blobs names;
  Numbers buckets;
  Columns<Blobs, Numbers, Numbers> limits;
  for (const std::string_view name : topics) {
    names.add(name);
    buckets.add(store::erased_topic_bucket(name));
    const auto& matching = rules->matching(namespace_id, name);
    for (const RuleSet::Limits* rule : matching) limits.add(name, rule->count, rule->age.count());
    if (matching.empty()) limits.add(name, 0, 0);
  }
  connection_.send(std::string(kRetention).append(kDrop), limits, now, namespace_id);
  connection_.send(kDelete, names, now - kFeedGrace, most_deleted, kBytesDeletedPerStep,
                   kBytesPerKeptRow, namespace_id);
  connection_.send(std::string(kRetention).append(kSchedule), limits, now, namespace_id, kFeedGrace,
                   store::kTombstoneLife);
  connection_.send(kErase, names, buckets, now - store::kTombstoneLife, namespace_id);
}

}  // namespace holler::postgres
