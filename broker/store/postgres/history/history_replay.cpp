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
      after_seq_(after),
      last_count_(last),
      start_time_(now),
      state_at_start_(log.state()),
      start_seq_(std::max(after, state_at_start_.last_visible)),
      position_(last == 0 ? start_seq_ : after),
      last_checked_trim_(state_at_start_.last_trim),
      planned_to_(position_) {}

bool HistoryReplay::open() {
  if (after_seq_ > state_at_start_.newest) return false;
  if (after_seq_ > 0) find_skip(after_seq_);
  if (skip_ && skip_->from < after_seq_) return false;
  if (last_count_ == 0 || after_seq_ == state_at_start_.newest) return true;
  topic_scan_ = TopicScan{names_, start_seq_ + 1};
  return !scan_topics();
}

// For a message of a topic that the pattern matches, and that had not been dropped at the start.
bool HistoryReplay::should_deliver(const Candidate& message) const {
  if (message.seq > start_seq_) return true;
  const std::int64_t newer = message.added_at_start - message.ordinal;
  return newer < last_count_ &&
         state_at_start_.rules->wants(namespace_, message.topic, newer, start_time_ - message.time);
}

bool HistoryReplay::scan_topics() {
  // Each row has a topic and its oldest remaining message after `after_seq_`. Comparing pairs stops
  // the planner from choosing the primary key.
  const Result topics = connection_.query(R"(
SELECT h.seq, t.name, h.ordinal, h.time, history_added(t, $4), t.dropped_seq
FROM history_topics t LEFT JOIN LATERAL (
  SELECT seq, ordinal, time FROM history
  WHERE t.last_seq > $3 AND namespace = $6
    AND (topic, seq) > (t.name, greatest($3, t.dropped_seq))
    AND (topic, seq) <= (t.name, $4)
  ORDER BY topic, seq LIMIT 1) h ON true
WHERE t.namespace = $6 AND t.name >= $1 AND t.name < $2 ORDER BY t.name LIMIT $5)",
                                          topic_scan_->remaining.low, topic_scan_->remaining.high,
                                          after_seq_, start_seq_, kTopicsPerQuery, namespace_);
  bool has_lost = false;
  Columns<Blobs, Numbers, Numbers> wanted;
  for (const Row row : topics) {
    const Candidate message(row);
    if (!core::matches(pattern_, message.topic)) continue;
    has_lost |= row.number(5) > after_seq_ || (message.seq != 0 && !should_deliver(message));
    const std::int64_t count =
        std::min({message.added_at_start - message.ordinal + 1, last_count_,
                  state_at_start_.rules->max_count(namespace_, message.topic)});
    if (message.seq == 0 || count <= 0) continue;
    topic_scan_->message_count += count;
    wanted.add(message.topic, message.added_at_start - count + 1,
               topic_scan_->message_count <= kMaxPlanSize ? count : 1);
  }
  if (!wanted.empty()) {
    const Result seqs = connection_.query(R"(
SELECT h.seq FROM unnest($1, $2, $3) w (name, first, count) CROSS JOIN LATERAL (
  SELECT seq FROM history WHERE namespace = $5 AND topic = w.name AND ordinal >= w.first
  ORDER BY ordinal LIMIT w.count) h
WHERE h.seq <= $4)",
                                          wanted, start_seq_, namespace_);
    for (const Row row : seqs) {
      topic_scan_->lowest_seq = std::min(topic_scan_->lowest_seq, row.number(0));
      if (topic_scan_->message_count <= kMaxPlanSize) plan_.push_back(row.number(0));
    }
  }

  if (topics.size() == kTopicsPerQuery) {
    topic_scan_->remaining.low = topics.back().text(1) + '\0';
    return after_seq_ > 0 && has_lost;
  }
  if (topic_scan_->message_count > kMaxPlanSize) plan_.clear();
  std::ranges::sort(plan_);
  planned_to_ =
      topic_scan_->message_count > kMaxPlanSize ? topic_scan_->lowest_seq - 1 : start_seq_;
  topic_scan_.reset();
  return after_seq_ > 0 && (has_lost || may_have_erased());
}

bool HistoryReplay::may_have_erased() {
  const bool matches_any_bucket = names_.low.empty();
  const std::int64_t bucket = store::erased_topic_bucket(pattern_);
  // If the topic's row is older than `after_seq_`, it has not been erased since.
  const Result found =
      connection_.query(R"(
SELECT EXISTS (SELECT FROM history_erased
               WHERE namespace = $5 AND bucket BETWEEN $1 AND $2 AND last_seq > $3)
  AND NOT EXISTS (SELECT FROM history_topics
                  WHERE namespace = $5 AND name = $4 AND first_seq <= $3 + 1))",
                        matches_any_bucket ? 0 : bucket, matches_any_bucket ? INT64_MAX : bucket,
                        after_seq_, pattern_, namespace_);
  return found.flag();
}

void HistoryReplay::find_skip(Seq after) {
  const Result row = connection_.query(
      "SELECT left_at, landed FROM history_skips "
      "WHERE landed > $1 AND (has_lost OR left_at < $1) ORDER BY landed LIMIT 1",
      after);
  skip_.reset();
  if (!row.empty()) skip_ = Skip{row.number(0), row.number(1)};
}

HistoryReplay::Chunk HistoryReplay::next(store::Amount most, core::Time now) {
  Chunk chunk;
  if (topic_scan_) chunk.gap = scan_topics();
  if (topic_scan_) return chunk;
  if (skip_ && position_ >= skip_->from) {
    chunk.gap = true;
    find_skip(skip_->to);
  }

  const HistoryLog::State state = log_.state();
  const Seq end = skip_ ? std::min(skip_->from, state.last_visible) : state.last_visible;
  if (plan_.empty() && planned_to_ < end) scan_log(end);
  const Seq reached = fetch(chunk, end, most, state, now);
  // After the fetch, so that it sees the trim of any row that the fetch found missing.
  if (!remove_trimmed(chunk)) return {.gap = chunk.gap};

  position_ = std::max(position_, reached);
  plan_.erase(plan_.begin(), std::ranges::upper_bound(plan_, position_));
  chunk.caught_up = !skip_ && position_ == state.last_visible;
  // The database has lost commits, so this would wait for a seq that is given out again.
  if (position_ > state.newest) return {.gap = true, .caught_up = true};
  return chunk;
}

void HistoryReplay::scan_log(Seq end) {
  constexpr std::string_view kAllTopics = R"(
SELECT seq, topic, namespace FROM history WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3)";
  constexpr std::string_view kOneTopic = R"(
SELECT seq, topic, namespace FROM history
WHERE namespace = $5 AND (topic, seq) > ($4, $1) AND (topic, seq) <= ($4, $2)
ORDER BY topic, seq LIMIT $3)";
  const Result rows =
      core::has_wildcard(pattern_)
          ? connection_.query(kAllTopics, planned_to_, end, kMaxPlanSize)
          : connection_.query(kOneTopic, planned_to_, end, kMaxPlanSize, pattern_, namespace_);
  for (const Row row : rows) {
    if (row.number(2) == namespace_ && core::matches(pattern_, row.bytes(1))) {
      plan_.push_back(row.number(0));
    }
  }
  planned_to_ = rows.size() == kMaxPlanSize ? rows.back().number(0) : end;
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
                                        planned, start_seq_, state.last_visible);
  Numbers chosen;
  std::size_t bytes = 0;
  for (const Row row : rows) {
    const Candidate message(row);
    if (!should_deliver(message)) continue;
    const bool is_lost = !state.rules->wants(namespace_, message.topic,
                                             row.number(5) - message.ordinal, now - message.time);
    // A gap comes before the messages of its chunk.
    if (is_lost ? !chosen.empty() : chosen.size() >= most.count || bytes >= most.bytes) {
      reached = message.seq - 1;
      break;
    }
    chunk.gap |= is_lost;
    if (is_lost) continue;
    chosen.add(message.seq);
    bytes += row.amount(6);
  }
  if (chosen.empty()) return reached;

  const Result records = connection_.query(
      "SELECT seq, topic, record, time FROM history WHERE seq = ANY ($1) ORDER BY seq", chosen);
  for (const Row row : records) {
    const Seq seq = row.number(0);
    auto content = log_.unpack(seq, row.bytes(1), row.bytes(2));
    if (!content && !chunk.messages.empty()) return seq - 1;
    chunk.gap |= !content;
    if (!content) continue;
    chunk.messages.push_back({static_cast<std::uint64_t>(seq), std::move(*content), row.time(3)});
  }
  return reached;
}

bool HistoryReplay::remove_trimmed(Chunk& chunk) {
  // Of the messages that a topic has dropped, only the newest need be checked.
  const Result trims = connection_.query(R"(
SELECT dropped_seq, name, dropped, dropped_time, history_added(t, $2), trim, namespace
FROM history_topics t WHERE trim > $1 ORDER BY trim LIMIT $3)",
                                         last_checked_trim_, start_seq_, kMaxPlanSize);
  std::map<std::string_view, Seq> dropped;
  for (const Row row : trims) {
    const Candidate message(row);
    last_checked_trim_ = row.number(5);
    if (row.number(6) == namespace_ && message.seq > position_ &&
        core::matches(pattern_, message.topic) && should_deliver(message)) {
      dropped[message.topic] = message.seq;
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
