#include "broker/store/sqlite/history/history_replay.h"

#include <algorithm>
#include <functional>

#include "broker/core/topic/topic.h"

namespace holler::sqlite {
namespace {

using core::Time;

// A log scan goes on for as long as it wants one row in this many.
constexpr std::int64_t kCreditPerHit = 8;

// The words before the first wildcard, without the last dot.
std::string_view literal_prefix(std::string_view pattern) {
  const std::size_t wildcard = pattern.find_first_of("*#");
  if (wildcard == std::string_view::npos) return pattern;
  return pattern.substr(0, wildcard == 0 ? 0 : wildcard - 1);
}

}  // namespace

HistoryReplay::HistoryReplay(const Parts& parts, store::NamespaceId namespace_id,
                             std::string_view pattern, Seq after, std::int64_t last)
    : log_(parts.log),
      topics_(parts.topics),
      trimmer_(parts.trimmer),
      limits_(parts.limits),
      watching_(trimmer_.watchers(), namespace_id, pattern, *this),
      namespace_id_(namespace_id),
      after_(after),
      last_(last),
      newest_at_start_(log_.newest()),
      position_(last == 0 ? newest_at_start_ : after) {}

bool HistoryReplay::matches(const HistoryTopic& topic) const {
  return topic.namespace_id == namespace_id_ && core::matches(pattern(), topic.name);
}

bool HistoryReplay::open(Time now) {
  if (after_ > 0 && log_.was_skipped(after_)) return false;
  if (after_ > 0) skip_ = log_.next_loss(after_);
  scan_topics(now, log_.rows_visited() + limits_.rows_per_read);
  return !gap_;
}

HistoryReplay::Chunk HistoryReplay::next(store::Amount most, Time now) {
  const std::int64_t limit = log_.rows_visited() + limits_.rows_per_read;
  Chunk chunk;
  std::size_t bytes = 0;
  while (true) {
    notice_skip();
    if (gap_ && !starting_) {
      // A gap comes before the messages of its chunk.
      if (!chunk.messages.empty()) return chunk;
      chunk.gap = true;
      gap_ = false;
    }
    chunk.caught_up = at_end();
    if (chunk.caught_up || log_.rows_visited() >= limit) return chunk;
    if (has_plan()) {
      if (chunk.messages.size() >= most.count || bytes >= most.bytes) return chunk;
      if (auto kept = fetch(now)) {
        bytes += kept->content.size();
        chunk.messages.push_back(std::move(*kept));
      }
    } else if (scan_credit_ > 0) {
      scan_log(limit);
    } else {
      scan_topics(now, limit);
    }
  }
}

void HistoryReplay::notice_skip() {
  if (!skip_ || !(has_plan() ? plan_.back() > *skip_ : at_end())) return;
  gap_ = true;
  skip_ = has_plan() ? log_.next_loss(plan_.back()) : std::nullopt;
}

void HistoryReplay::on_dropped(const HistoryTopic& topic) {
  if (gap_ || topic.dropped_seq <= position_) return;
  if (topic.dropped_seq > newest_at_start_) {
    gap_ = true;
    return;
  }
  // What a topic loses before the first topic scan reaches it was never part of this replay.
  if (starting_ && topic.name > topic_scan_->cursor) return;
  gap_ = topic.dropped >= first_wanted(topic);
}

// The first message that the reader asked for, which may have been dropped.
Ordinal HistoryReplay::first_wanted(const HistoryTopic& topic) {
  if (last_ >= topic.added) return 1;
  return log_.first_after(topic, newest_at_start_) - last_;
}

void HistoryReplay::scan_topics(Time now, std::int64_t limit) {
  if (!topic_scan_) topic_scan_ = TopicScan{log_.newest()};
  const std::int64_t before = log_.rows_visited();
  const bool done = plan_topics(now, limit);
  topic_scan_->cost += log_.rows_visited() - before;
  if (!done) return;

  if (starting_ && after_ > 0 && topics_.may_have_erased(namespace_id_, pattern(), after_)) {
    gap_ = true;
  }
  starting_ = false;
  scan_credit_ = topic_scan_->cost;
  adopt_plan(plan_.size() == limits_.plan_size ? plan_.front() : topic_scan_->last);
  topic_scan_.reset();
}

// Returns whether all have been visited.
bool HistoryReplay::plan_topics(Time now, std::int64_t limit) {
  const bool exact = !core::has_wildcard(pattern());
  const std::string prefix(literal_prefix(pattern()));
  std::string& cursor = topic_scan_->cursor;
  if (cursor.empty()) {
    if (!exact && log_.count_after(position_) <= limits_.near_end) {
      for (HistoryTopic& topic : topics_.active_after(position_)) plan_topic(topic, now);
      return true;
    }
    // The prefix is a topic too: a.# matches a.
    if (auto topic = topics_.find(namespace_id_, prefix)) plan_topic(*topic, now);
    if (exact) return true;
    cursor = prefix;
  }

  // '/' follows '.', and no UTF-8 has the byte 0xff.
  const std::string low = prefix.empty() ? "" : prefix + '.';
  const std::string high = prefix.empty() ? "\xff" : prefix + '/';
  while (true) {
    auto topics = topics_.named_between(namespace_id_, std::max(cursor, low), high);
    if (topics.empty()) return true;
    for (HistoryTopic& topic : topics) {
      plan_topic(topic, now);
      cursor = topic.name;
      if (log_.rows_visited() >= limit) return false;
    }
  }
}

void HistoryReplay::plan_topic(HistoryTopic& topic, Time now) {
  log_.count_visit();
  if (topic.last_seq <= position_ || !matches(topic)) return;
  trimmer_.refresh(topic, now);
  if (starting_ && after_ > 0 && topic.dropped_seq > after_) gap_ = true;

  const Ordinal first = std::max(first_wanted(topic), log_.first_after(topic, position_));
  if (first == topic.added) {
    add_to_plan(topic.last_seq);
  } else if (first < topic.added) {
    log_.list(topic, first, [this](Seq seq) { return add_to_plan(seq); });
  }
}

// Keeps the lowest seqs that it is given. Returns false if this one is too high.
bool HistoryReplay::add_to_plan(Seq seq) {
  if (seq > topic_scan_->last) return false;
  if (plan_.size() == limits_.plan_size) {
    if (seq > plan_.front()) return false;
    std::ranges::pop_heap(plan_);
    plan_.pop_back();
  }
  plan_.push_back(seq);
  std::ranges::push_heap(plan_);
  return true;
}

void HistoryReplay::scan_log(std::int64_t limit) {
  Seq reached = position_;
  const bool reached_end = log_.scan(position_, [&](const HistoryLog::Entry& entry) {
    reached = entry.seq;
    --scan_credit_;
    if (entry.ordinal > entry.topic.dropped && matches(entry.topic) &&
        (entry.seq > newest_at_start_ || entry.ordinal >= first_wanted(entry.topic))) {
      plan_.push_back(entry.seq);
      scan_credit_ += kCreditPerHit;
    }
    return scan_credit_ > 0 && plan_.size() < limits_.plan_size && log_.rows_visited() < limit;
  });
  adopt_plan(reached_end ? log_.newest() : reached);
}

void HistoryReplay::adopt_plan(Seq last) {
  std::ranges::sort(plan_, std::greater());
  planned_to_ = last;
  if (plan_.empty()) position_ = last;
}

// A message that has been dropped since it was planned is noticed by on_dropped().
std::optional<store::KeptMessage> HistoryReplay::fetch(Time now) {
  const Seq seq = plan_.back();
  auto message = log_.read(seq);
  if (message) trimmer_.refresh(message->entry.topic, now);
  plan_.pop_back();
  position_ = plan_.empty() ? planned_to_ : seq;

  if (!message || message->entry.ordinal <= message->entry.topic.dropped) return std::nullopt;
  if (!message->content) {
    gap_ = true;
    return std::nullopt;
  }
  return store::KeptMessage{static_cast<std::uint64_t>(seq), std::move(*message->content),
                            message->time};
}

}  // namespace holler::sqlite
