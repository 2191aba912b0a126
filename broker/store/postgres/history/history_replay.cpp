#include "broker/store/postgres/history/history_replay.h"

#include <algorithm>
#include <map>

#include "broker/core/topic/topic.h"
#include "broker/store/erased_topics.h"

namespace holler::postgres {
namespace {

constexpr int kTopicsPerQuery = 1000;
constexpr int kMaxPlanSize = 2048;

}  // namespace

HistoryReplay::HistoryReplay(Connection& connection, HistoryLog& log,
                             store::NamespaceId namespace_id, std::string_view pattern, Seq after,
                             std::int64_t last, core::Time now)
    : connection_(connection),
      log_(log),
      namespace_(namespace_id),
      pattern_(pattern),
      names_(pattern),
      after_(after),
      last_(last),
      start_time_(now),
      at_start_(log.state()),
      start_(std::max(after, at_start_.horizon)),
      position_(last == 0 ? start_ : after),
      seen_trim_(at_start_.last_trim),
      planned_to_(position_) {}

bool HistoryReplay::open() {
  if (after_ > at_start_.newest) return false;
  if (after_ > 0) find_skip(after_);
  if (skip_ && skip_->left_at < after_) return false;
  if (last_ == 0 || after_ == at_start_.newest) return true;
  topic_scan_ = TopicScan{names_, start_ + 1};
  return !scan_topics();
}

HistoryReplay::Row HistoryReplay::row_of(const Result& rows, int row) {
  return {rows.number(row, 0), rows.bytes(row, 1), rows.number(row, 2), rows.time(row, 3),
          rows.number(row, 4)};
}

// For a message of a topic that the pattern matches, and that had not been dropped at the start.
bool HistoryReplay::should_deliver(const Row& row) const {
  if (row.seq > start_) return true;
  const std::int64_t newer = row.added_at_start - row.ordinal;
  return newer < last_ &&
         at_start_.rules->wants(namespace_, row.topic, newer, start_time_ - row.time);
}

bool HistoryReplay::scan_topics() {
  // With each topic comes the first message that it has left after `after_`. Comparing pairs keeps
  // the planner off the primary key.
  const Result topics = connection_.query(R"(
SELECT h.seq, t.name, h.ordinal, h.time, history_added(t, $4), t.dropped_seq
FROM history_topics t LEFT JOIN LATERAL (
  SELECT seq, ordinal, time FROM history
  WHERE t.last_seq > $3 AND namespace = $6
    AND (topic, seq) > (t.name, greatest($3, t.dropped_seq))
    AND (topic, seq) <= (t.name, $4)
  ORDER BY topic, seq LIMIT 1) h ON true
WHERE t.namespace = $6 AND t.name >= $1 AND t.name < $2 ORDER BY t.name LIMIT $5)",
                                          topic_scan_->rest.low, topic_scan_->rest.high, after_,
                                          start_, kTopicsPerQuery, namespace_);
  bool has_lost = false;
  Blobs names;
  Numbers firsts;
  Numbers counts;
  for (int at = 0; at < topics.size(); ++at) {
    const Row row = row_of(topics, at);
    if (!core::matches(pattern_, row.topic)) continue;
    has_lost |= topics.number(at, 5) > after_ || (row.seq != 0 && !should_deliver(row));
    const std::int64_t count = std::min({row.added_at_start - row.ordinal + 1, last_,
                                         at_start_.rules->max_count(namespace_, row.topic)});
    if (row.seq == 0 || count <= 0) continue;
    topic_scan_->wanted += count;
    names.add(row.topic);
    firsts.add(row.added_at_start - count + 1);
    counts.add(topic_scan_->wanted <= kMaxPlanSize ? count : 1);
  }
  if (!names.empty()) {
    const Result seqs = connection_.query(R"(
SELECT h.seq FROM unnest($1, $2, $3) w (name, first, count) CROSS JOIN LATERAL (
  SELECT seq FROM history WHERE namespace = $5 AND topic = w.name AND ordinal >= w.first
  ORDER BY ordinal LIMIT w.count) h
WHERE h.seq <= $4)",
                                          names, firsts, counts, start_, namespace_);
    for (int at = 0; at < seqs.size(); ++at) {
      topic_scan_->lowest = std::min(topic_scan_->lowest, seqs.number(at));
      if (topic_scan_->wanted <= kMaxPlanSize) plan_.push_back(seqs.number(at));
    }
  }

  if (topics.size() == kTopicsPerQuery) {
    topic_scan_->rest.low = std::string(topics.bytes(kTopicsPerQuery - 1, 1)) + '\0';
    return after_ > 0 && has_lost;
  }
  if (topic_scan_->wanted > kMaxPlanSize) plan_.clear();
  std::ranges::sort(plan_);
  planned_to_ = topic_scan_->wanted > kMaxPlanSize ? topic_scan_->lowest - 1 : start_;
  topic_scan_.reset();
  return after_ > 0 && (has_lost || may_have_erased());
}

bool HistoryReplay::may_have_erased() {
  const bool is_any = names_.low.empty();
  const std::int64_t bucket = store::erased_topic_bucket(pattern_);
  // If the topic's row is older than `after_`, it has not been erased since.
  const Result found = connection_.query(R"(
SELECT EXISTS (SELECT FROM history_erased
               WHERE namespace = $5 AND bucket BETWEEN $1 AND $2 AND last_seq > $3)
  AND NOT EXISTS (SELECT FROM history_topics
                  WHERE namespace = $5 AND name = $4 AND first_seq <= $3 + 1))",
                                         is_any ? 0 : bucket, is_any ? INT64_MAX : bucket, after_,
                                         pattern_, namespace_);
  return found.number() != 0;
}

void HistoryReplay::find_skip(Seq after) {
  const Result row = connection_.query(
      "SELECT left_at, landed FROM history_skips "
      "WHERE landed > $1 AND (has_lost OR left_at < $1) ORDER BY landed LIMIT 1",
      after);
  skip_.reset();
  if (row.size() > 0) skip_ = Skip{row.number(0, 0), row.number(0, 1)};
}

HistoryReplay::Chunk HistoryReplay::next(store::Amount most, core::Time now) {
  Chunk chunk;
  if (topic_scan_) chunk.gap = scan_topics();
  if (topic_scan_) return chunk;
  if (skip_ && position_ >= skip_->left_at) {
    chunk.gap = true;
    find_skip(skip_->landed);
  }

  const HistoryLog::State state = log_.state();
  const Seq end = skip_ ? std::min(skip_->left_at, state.horizon) : state.horizon;
  if (plan_.empty() && planned_to_ < end) scan_log(end);
  const Seq reached = fetch(chunk, end, most, state, now);
  // After the fetch, so that it sees the trim of any row that the fetch found missing.
  if (!remove_trimmed(chunk)) return {.gap = chunk.gap};

  position_ = std::max(position_, reached);
  plan_.erase(plan_.begin(), std::ranges::upper_bound(plan_, position_));
  chunk.caught_up = !skip_ && position_ == state.horizon;
  // The database has lost commits, so this would wait for a seq that is given out again.
  if (position_ > state.newest) return {.gap = true, .caught_up = true};
  return chunk;
}

void HistoryReplay::scan_log(Seq end) {
  const Result rows = core::has_wildcard(pattern_)
                          ? connection_.query(
                                "SELECT seq, topic, namespace FROM history "
                                "WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3",
                                planned_to_, end, kMaxPlanSize)
                          : connection_.query(
                                "SELECT seq, topic, namespace FROM history "
                                "WHERE namespace = $5 AND (topic, seq) > ($4, $1) AND "
                                "(topic, seq) <= ($4, $2) ORDER BY topic, seq LIMIT $3",
                                planned_to_, end, kMaxPlanSize, pattern_, namespace_);
  for (int at = 0; at < rows.size(); ++at) {
    if (rows.number(at, 2) == namespace_ && core::matches(pattern_, rows.bytes(at, 1))) {
      plan_.push_back(rows.number(at));
    }
  }
  planned_to_ = rows.size() == kMaxPlanSize ? rows.number(kMaxPlanSize - 1) : end;
}

Seq HistoryReplay::fetch(Chunk& chunk, Seq end, store::Amount most, const HistoryLog::State& state,
                         core::Time now) {
  Seq reached = std::min(planned_to_, end);
  Numbers planned;
  for (const Seq seq : plan_) {
    if (seq > reached) break;
    planned.add(seq);
  }
  if (planned.empty()) return reached;
  const Result rows = connection_.query(R"(
SELECT h.seq, h.topic, h.ordinal, h.time, t.at_start, t.at_horizon, octet_length(h.record)
FROM history h CROSS JOIN LATERAL (
  SELECT dropped, history_added(t, $2) AS at_start, history_added(t, $3) AS at_horizon
  FROM history_topics t WHERE namespace = h.namespace AND name = h.topic LIMIT 1) t
WHERE h.seq = ANY ($1) AND h.ordinal > t.dropped ORDER BY h.seq)",
                                        planned, start_, state.horizon);
  Numbers chosen;
  std::size_t bytes = 0;
  for (int at = 0; at < rows.size(); ++at) {
    const Row row = row_of(rows, at);
    if (!should_deliver(row)) continue;
    const bool is_lost = !state.rules->wants(namespace_, row.topic,
                                             rows.number(at, 5) - row.ordinal, now - row.time);
    // A gap comes before the messages of its chunk.
    if (is_lost ? !chosen.empty() : chosen.size() >= most.count || bytes >= most.bytes) {
      reached = row.seq - 1;
      break;
    }
    chunk.gap |= is_lost;
    if (is_lost) continue;
    chosen.add(row.seq);
    bytes += static_cast<std::size_t>(rows.number(at, 6));
  }
  if (chosen.empty()) return reached;

  const Result records = connection_.query(
      "SELECT seq, topic, record FROM history WHERE seq = ANY ($1) ORDER BY seq", chosen);
  for (int at = 0; at < records.size(); ++at) {
    const Seq seq = records.number(at);
    auto content = log_.unpack(seq, records.bytes(at, 1), records.bytes(at, 2));
    if (!content && !chunk.messages.empty()) return seq - 1;
    chunk.gap |= !content;
    if (content) chunk.messages.push_back({static_cast<std::uint64_t>(seq), std::move(*content)});
  }
  return reached;
}

bool HistoryReplay::remove_trimmed(Chunk& chunk) {
  // Of the messages that a topic has dropped, only the newest need be checked.
  const Result trims = connection_.query(R"(
SELECT dropped_seq, name, dropped, dropped_time, history_added(t, $2), trim, namespace
FROM history_topics t WHERE trim > $1 ORDER BY trim LIMIT $3)",
                                         seen_trim_, start_, kMaxPlanSize);
  std::map<std::string_view, Seq> dropped;
  for (int at = 0; at < trims.size(); ++at) {
    const Row row = row_of(trims, at);
    seen_trim_ = trims.number(at, 5);
    if (trims.number(at, 6) == namespace_ && row.seq > position_ &&
        core::matches(pattern_, row.topic) && should_deliver(row)) {
      dropped[row.topic] = row.seq;
    }
  }
  chunk.gap |= !dropped.empty();
  std::erase_if(chunk.messages, [&](const store::KeptMessage& kept) {
    const auto found = dropped.find(kept.content.topic);
    return found != dropped.end() && std::cmp_less_equal(kept.seq, found->second);
  });
  return trims.size() < kMaxPlanSize;
}

}  // namespace holler::postgres
