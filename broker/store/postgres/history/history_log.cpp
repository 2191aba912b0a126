#include "broker/store/postgres/history/history_log.h"

#include <algorithm>
#include <map>
#include <random>

#include "broker/store/damage.h"
#include "broker/store/erased_topics.h"
#include "broker/store/postgres/batching.h"

namespace holler::postgres {
namespace {

std::int64_t random_origin() {
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(1, INT64_MAX)(source);
}

}  // namespace

NameRange::NameRange(std::string_view pattern) {
  const std::size_t wildcard = pattern.find_first_of("*#");
  if (wildcard == 0) {
    high = "\xff";  // No UTF-8 has this byte.
  } else if (wildcard == std::string_view::npos) {
    low = pattern;
    high = low + '\0';
  } else {
    low = pattern.substr(0, wildcard - 1);  // a.# matches a.
    high = low + '/';                       // It follows the dot.
  }
}

HistoryLog::HistoryLog(StoreContext& session)
    : context_(session), connection_(session.connection), origin_(random_origin()) {
  if (!connection_.is_open()) return;
  position_ = committed_position_ = {
      .seq = connection_.query("SELECT newest FROM history_state").number(), .is_known = true};
}

void HistoryLog::load_position() {
  if (position_.is_known) return;
  // Also finds whether anything was stored or lost while this broker had subscribers but no
  // database. A message's time is when its transaction began, so look back by the grace period, but
  // not past the server's start. An erased topic leaves no time, so a long downtime is always a
  // gap.
  const auto downtime =
      std::chrono::ceil<core::Duration>(std::chrono::steady_clock::now() - opened_);
  const Result row = connection_.query(R"(
WITH times AS (SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint - $1 AS opened,
                      (extract(epoch FROM pg_postmaster_start_time()) * 1000)::bigint AS started)
SELECT newest, $1 >= $3 OR least(opened, greatest(started, opened - $2)) <= greatest(
  (SELECT time FROM history ORDER BY seq DESC LIMIT 1),
  (SELECT max(dropped_time) FROM history_topics),
  (SELECT max(landed) / 1000 FROM history_skips WHERE has_lost))
FROM history_state, times)",
                                       downtime, kFeedGrace, store::kTombstoneLife);
  position_ = committed_position_ = {
      .seq = row.number(0, 0), .is_known = true, .has_pending_gap = row.number(0, 1) != 0};
}

void HistoryLog::committed() {
  committed_position_ = position_;
  bytes_used_.reset();
}

void HistoryLog::rolled_back() {
  position_ = committed_position_;
  bytes_used_.reset();
  rules_.reset();  // Their version number may be reused.
}

void HistoryLog::append(std::span<const core::OwnedMessage* const> messages,
                        std::span<const std::string> notes, core::Time now,
                        store::NamespaceId namespace_id) {
  while (!messages.empty()) {
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < messages.size() && bytes < kBytesPerInsert; ++count) {
      bytes += messages[count]->size() + kBytesPerKeptRow;
    }
    append_batch(messages.first(count), notes, now, namespace_id);
    messages = messages.subspan(count);
    if (!notes.empty()) notes = notes.subspan(count);
  }
}

void HistoryLog::append_batch(std::span<const core::OwnedMessage* const> messages,
                              std::span<const std::string> notes, core::Time now,
                              store::NamespaceId namespace_id) {
  load_position();
  connection_.lock_exclusive();
  const Seq before =
      connection_
          .query("UPDATE history_state SET newest = newest + $1 RETURNING newest - $1",
                 messages.size())
          .number();

  struct TopicAppends {
    Seq first = 0;
    Seq last = 0;
    std::int64_t count = 0;
  };
  std::map<std::string_view, TopicAppends> by_topic;
  Blobs topics;
  Blobs records;
  Numbers ranks;
  Blobs noted;
  std::string record;
  std::size_t bytes = 0;
  for (std::size_t at = 0; at < messages.size(); ++at) {
    const Seq seq = before + 1 + static_cast<Seq>(at);
    TopicAppends& appends =
        by_topic.try_emplace(messages[at]->topic, TopicAppends{seq}).first->second;
    appends.last = seq;
    topics.add(messages[at]->topic);
    bytes += add_record(records, *messages[at], static_cast<std::uint64_t>(seq), record) +
             kBytesPerKeptRow;
    ranks.add(++appends.count);
    noted.add(notes.empty() ? std::string_view() : notes[at]);
  }
  connection_.send(R"(
INSERT INTO history (seq, topic, ordinal, time, origin, note, record, namespace)
SELECT $1 + m.n, m.topic,
       m.rank + coalesce((SELECT added FROM history_topics WHERE namespace = $8 AND name = m.topic), 0),
       $2, $3, m.note, m.record, $8
FROM unnest($4, $5, $6, $7) WITH ORDINALITY m (topic, rank, note, record, n))",
                   before, now, origin_, topics, ranks, noted, records, namespace_id);

  Blobs names;
  Numbers counts;
  Numbers firsts;
  Numbers lasts;
  for (const auto& [name, appends] : by_topic) {
    names.add(name);
    counts.add(appends.count);
    firsts.add(appends.first);
    lasts.add(appends.last);
  }
  connection_.send(R"(
INSERT INTO history_topics AS t (name, added, first_seq, last_seq, due, namespace)
SELECT *, $5, $6 FROM unnest($1, $2, $3, $4)
ON CONFLICT (namespace, name) DO UPDATE
SET added = t.added + excluded.added, last_seq = excluded.last_seq, due = least(t.due, $5))",
                   names, counts, firsts, lasts, now + kFeedGrace, namespace_id);
  connection_.send("UPDATE history_state SET bytes = bytes + $1", bytes);
  if (bytes_used_) *bytes_used_ += bytes;
  appended_count_ += messages.size();
  position_.appended = before + std::ssize(messages);
  context_.notifications.history = true;
}

HistoryLog::Batch HistoryLog::follow(store::Amount most) {
  load_position();
  is_followed_ = true;
  // One statement, so that `newest` and the rows are of one moment.
  const Result rows = connection_.query(R"(
SELECT s.newest, h.seq, h.topic, h.record, h.origin, h.note, h.namespace
FROM history_state s LEFT JOIN (
  SELECT *, sum(octet_length(record)) OVER (ORDER BY seq) - octet_length(record) AS before
  FROM history WHERE seq > $1 ORDER BY seq LIMIT $2) h ON h.before < $3)",
                                        position_.seq, most.count, as_bigint(most.bytes));
  const Seq newest = rows.number(0, 0);
  Batch batch{.gap = std::exchange(position_.has_pending_gap, false)};
  if (rows.is_null(0, 1)) {
    batch.gap |= advance_to(newest);
  } else {
    for (int row = 0; row < rows.size(); ++row) {
      const Seq seq = rows.number(row, 1);
      auto content = unpack(seq, rows.bytes(row, 2), rows.bytes(row, 3));
      batch.gap = batch.gap || !content || advance_to(seq - 1);
      position_.seq = seq;
      if (!content) continue;
      batch.entries.push_back({{static_cast<std::uint64_t>(seq), std::move(*content)},
                               rows.text(row, 5),
                               rows.number(row, 4) == origin_,
                               rows.number(row, 6)});
    }
  }
  batch.caught_up = position_.seq == newest;
  return batch;
}

bool HistoryLog::advance_to(Seq seq) {
  const Seq from = std::exchange(position_.seq, seq);
  if (from >= seq) return from > seq;
  // Nothing was missed if lossless jumps cover the whole distance.
  return connection_
             .query(
                 "SELECT sum(landed - left_at)::bigint FROM history_skips "
                 "WHERE landed > $1 AND landed <= $2 AND left_at >= $1 AND NOT has_lost",
                 from, seq)
             .number() != seq - from;
}

HistoryLog::State HistoryLog::state() {
  const Result row = connection_.query(
      "SELECT newest, rules_version, (SELECT trim FROM history_topics ORDER BY trim DESC LIMIT 1) "
      "FROM history_state");
  if (!rules_ || rules_version_ != row.number(0, 1)) {
    rules_ = std::make_shared<RuleSet>(rules());
    rules_version_ = row.number(0, 1);
  }
  const Seq newest = row.number(0, 0);
  return {newest, is_followed_ ? std::min(position_.seq, newest) : newest, row.number(0, 2),
          rules_};
}

std::vector<store::KeepRule> HistoryLog::rules() {
  const Result rows = connection_.query("SELECT pattern, count, age, namespace FROM history_rules");
  std::vector<store::KeepRule> all;
  all.reserve(static_cast<std::size_t>(rows.size()));
  for (int row = 0; row < rows.size(); ++row) {
    all.push_back({rows.text(row, 0), static_cast<std::uint64_t>(rows.number(row, 1)),
                   rows.duration(row, 2), rows.number(row, 3)});
  }
  return all;
}

std::size_t HistoryLog::bytes_used() {
  if (!bytes_used_) {
    bytes_used_ =
        static_cast<std::size_t>(connection_.query("SELECT bytes FROM history_state").number());
  }
  return *bytes_used_;
}

std::optional<core::OwnedMessage> HistoryLog::unpack(Seq seq, std::string_view topic,
                                                     std::string_view record) {
  auto content = store::unpack(record, static_cast<std::uint64_t>(seq));
  if (content && content->topic == topic) return content;
  if (record.empty()) return std::nullopt;
  // Another broker may have set it aside already.
  const std::string origin = store::describe_kept(seq);
  connection_.lock_exclusive();
  const Result moved = connection_.query(R"(
WITH emptied AS (UPDATE history SET record = '' WHERE seq = $1 AND record <> '' RETURNING seq),
counted AS (UPDATE history_state SET bytes = bytes - length($3) FROM emptied)
INSERT INTO damaged (origin, record) SELECT $2, $3 FROM emptied RETURNING id)",
                                         seq, origin, record);
  if (moved.size() > 0) context_.warn_of_damage(origin);
  return std::nullopt;
}

}  // namespace holler::postgres
