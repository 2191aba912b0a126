#include "broker/store/postgres/history/history_log.h"

#include <algorithm>
#include <map>
#include <random>

#include "broker/store/damage.h"
#include "broker/store/erased_topics.h"
#include "broker/store/postgres/batching.h"
#include "broker/store/record.h"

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
    high = low + '/';                       // The next byte after '.'.
  }
}

HistoryLog::HistoryLog(StoreContext& context)
    : context_(context), connection_(context.connection), origin_(random_origin()) {
  if (!connection_.is_open()) return;
  position_ = committed_position_ = {.seq = newest(), .is_known = true};
}

Seq HistoryLog::newest() { return connection_.query("SELECT newest FROM history_state").number(); }

void HistoryLog::load_position() {
  if (position_.is_known) return;
  // The broker started without a database, so its subscribers have missed whatever was stored or
  // lost since then. A message's time is when its transaction began, so look back by the grace
  // period, but not past the server's start. An erased topic leaves no time behind, so a downtime
  // long enough for that always counts as a gap.
  const auto downtime =
      std::chrono::ceil<core::Duration>(std::chrono::steady_clock::now() - opened_at_);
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
      .seq = row.number(0), .is_known = true, .has_pending_gap = row.flag(1)};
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
  constexpr std::string_view kReserveSeqs =
      "UPDATE history_state SET newest = newest + $1 RETURNING newest - $1";
  const Seq before = connection_.query(kReserveSeqs, messages.size()).number();

  struct TopicAppends {
    Seq first = 0;
    Seq last = 0;
    std::int64_t count = 0;
  };
  std::map<std::string_view, TopicAppends> by_topic;
  Columns<Blobs, Numbers, Blobs, Blobs> rows;
  std::string record;
  std::size_t bytes = 0;
  for (std::size_t at = 0; at < messages.size(); ++at) {
    const core::OwnedMessage& message = *messages[at];
    const Seq seq = before + 1 + static_cast<Seq>(at);
    TopicAppends& appends = by_topic.try_emplace(message.topic, TopicAppends{seq}).first->second;
    appends.last = seq;
    ++appends.count;
    store::pack(record, message, static_cast<std::uint64_t>(seq));
    rows.add(message.topic, appends.count, notes.empty() ? std::string_view() : notes[at], record);
    bytes += record.size() + kBytesPerKeptRow;
  }
  std::string().swap(record);  // It may be large, and libpq is about to make another copy.
  connection_.send(R"(
INSERT INTO history (seq, topic, ordinal, time, origin, note, record, namespace)
SELECT $1 + m.n, m.topic,
       m.rank + coalesce((SELECT added FROM history_topics WHERE namespace = $8 AND name = m.topic), 0),
       $2, $3, m.note, m.record, $8
FROM unnest($4, $5, $6, $7) WITH ORDINALITY m (topic, rank, note, record, n))",
                   before, now, origin_, rows, namespace_id);

  Columns<Blobs, Numbers, Numbers, Numbers> topics;
  for (const auto& [name, added] : by_topic) topics.add(name, added.count, added.first, added.last);
  connection_.send(R"(
WITH saved AS (
  INSERT INTO history_topics AS t (name, added, first_seq, last_seq, due, namespace)
  SELECT *, $5, $6 FROM unnest($1, $2, $3, $4)
  ON CONFLICT (namespace, name) DO UPDATE
  SET added = t.added + excluded.added, last_seq = excluded.last_seq, due = least(t.due, $5)
  RETURNING name, first_seq)
SELECT add_namespace_bytes($6, $7 + coalesce(sum(key_bytes(name)), 0)) FROM saved WHERE first_seq > $8)",
                   topics, now + kFeedGrace, namespace_id, bytes, before);
  connection_.send("UPDATE history_state SET bytes = bytes + $1", bytes);

  if (bytes_used_) *bytes_used_ += bytes;
  appended_count_ += messages.size();
  position_.last_appended = before + std::ssize(messages);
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
  const Seq newest_seq = rows.number(0);
  Batch batch{.gap = std::exchange(position_.has_pending_gap, false)};
  if (rows.is_null(1)) {
    batch.gap |= advance_to(newest_seq);
  } else {
    for (const Row row : rows) {
      const Seq seq = row.number(1);
      auto content = unpack(seq, row.bytes(2), row.bytes(3));
      batch.gap = batch.gap || !content || advance_to(seq - 1);
      position_.seq = seq;
      if (!content) continue;
      batch.entries.push_back({.message = {static_cast<std::uint64_t>(seq), std::move(*content)},
                               .note = row.text(5),
                               .is_own = row.number(4) == origin_,
                               .namespace_id = row.number(6)});
    }
  }
  batch.caught_up = position_.seq == newest_seq;
  return batch;
}

bool HistoryLog::advance_to(Seq seq) {
  const Seq from = std::exchange(position_.seq, seq);
  if (from >= seq) return from > seq;
  // Nothing was missed if jumps that lost nothing cover the whole distance.
  const Result jumped = connection_.query(
      "SELECT sum(landed - left_at)::bigint FROM history_skips "
      "WHERE landed > $1 AND landed <= $2 AND left_at >= $1 AND NOT has_lost",
      from, seq);
  return jumped.number() != seq - from;
}

HistoryLog::State HistoryLog::state() {
  const Result row = connection_.query(
      "SELECT newest, rules_version, (SELECT trim FROM history_topics ORDER BY trim DESC LIMIT 1) "
      "FROM history_state");
  if (!rules_ || rules_version_ != row.number(1)) {
    rules_ = std::make_shared<RuleSet>(rules());
    rules_version_ = row.number(1);
  }
  const Seq seq = row.number(0);
  return {seq, is_followed_ ? std::min(position_.seq, seq) : seq, row.number(2), rules_};
}

std::vector<store::KeepRule> HistoryLog::rules() {
  std::vector<store::KeepRule> all;
  for (const Row row :
       connection_.query("SELECT pattern, count, age, namespace FROM history_rules")) {
    all.push_back({row.text(0), row.amount(1), row.duration(2), row.number(3)});
  }
  return all;
}

std::size_t HistoryLog::bytes_used() {
  if (!bytes_used_) bytes_used_ = connection_.query("SELECT bytes FROM history_state").amount();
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
WITH emptied AS (UPDATE history SET record = '' WHERE seq = $1 AND record <> '' RETURNING namespace),
counted AS (UPDATE history_state SET bytes = bytes - length($3) FROM emptied),
set_aside AS (INSERT INTO damaged (origin, record) SELECT $2, $3 FROM emptied)
SELECT add_namespace_bytes(namespace, -length($3)) FROM emptied)",
                                         seq, origin, record);
  if (!moved.empty()) context_.warn_of_damage(origin);
  return std::nullopt;
}

}  // namespace holler::postgres
