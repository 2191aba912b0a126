#include "broker/store/sqlite/history/history_trimmer.h"

#include <algorithm>
#include <utility>

#include "broker/core/text/units.h"
#include "broker/store/erased_topics.h"

namespace holler::sqlite {
namespace {

using core::Duration;
using core::Time;

// Deleting a row reads all its pages.
constexpr std::size_t kMaxBytesFreed = 4 * core::kMiB;

// Of `added` messages, how many are too far back for the rule's count.
Ordinal beyond_count(const HistoryRules::Rule& rule, Ordinal added) {
  const auto count = static_cast<std::uint64_t>(rule.count);
  return std::cmp_less(count, added) ? added - rule.count : 0;
}

}  // namespace

void HistoryTrimmer::refresh(HistoryTopic& topic, Time now) {
  if (topic.due > now && std::max(topic.change, rules_.swept()) == rules_.last_change()) return;
  trim(HistoryTopic(topic), topic, now, 0);
}

void HistoryTrimmer::finish_append(const HistoryTopic& stored, HistoryTopic& topic, Time now) {
  trim(stored, topic, now, topic.added - stored.added);
}

void HistoryTrimmer::trim(const HistoryTopic& stored, HistoryTopic& topic, Time now,
                          std::int64_t most_freed) {
  const Rules& rules = rules_.matching(topic.namespace_id, topic.name);
  // Catch up with the rule changes since the topic was last trimmed. While the rules stay the same
  // a topic only loses messages, so it is enough to apply them as of the moment before each change.
  const std::int64_t reflected = std::max(stored.change, rules_.swept());
  for (const auto* rule : rules) {
    for (const auto& change : {rule->began, rule->ended}) {
      if (change.number > reflected) {
        topic.dropped = count_unwanted(topic, stored.added, rules, change);
      }
    }
  }
  topic.change = rules_.last_change();
  topic.dropped = count_unwanted(topic, topic.added, rules, {topic.change + 1, now});

  if (topic.dropped != stored.dropped) {
    topic.dropped_seq = log_.seq_of(topic, topic.dropped);
    topic.dropped_at = now;
    for (Watcher* watcher : watchers_.match(topic.namespace_id, topic.name)) {
      watcher->on_dropped(topic);
    }
  }
  log_.free_dropped(topic, most_freed);

  // An early due time does no harm, and keeping it saves updating the index for a busy topic.
  const Time due = next_due(topic, rules);
  topic.due = stored.due > now ? std::min(stored.due, due) : due;
  topics_.save(stored, topic);
}

// How many of the first `added` messages were dropped or not wanted just before `moment`.
Ordinal HistoryTrimmer::count_unwanted(const HistoryTopic& topic, Ordinal added, const Rules& rules,
                                       HistoryRules::Change moment) {
  Ordinal first_wanted = added + 1;
  for (const auto* rule : rules) {
    if (!rule->in_force_before(moment.number)) continue;
    const Ordinal from = std::max(topic.dropped, beyond_count(*rule, added)) + 1;
    first_wanted = rule->age == Duration(0)
                       ? std::min(from, first_wanted)
                       : log_.first_after(topic, from, first_wanted, moment.time - rule->age);
  }
  return first_wanted - 1;
}

Time HistoryTrimmer::next_due(const HistoryTopic& topic, const Rules& rules) {
  if (topic.freed < topic.dropped) return {};
  if (topic.dropped == topic.added) return topic.dropped_at + store::kTombstoneLife;
  Duration longest{0};
  for (const auto* rule : rules) {
    if (rule->ended.number != 0 || beyond_count(*rule, topic.added) > topic.dropped) continue;
    if (rule->age == Duration(0)) return HistoryTopic::kNever;
    longest = std::max(longest, rule->age);
  }
  const Time oldest = log_.time_of(topic, topic.dropped + 1);
  return oldest < HistoryTopic::kNever - longest ? oldest + longest : HistoryTopic::kNever;
}

bool HistoryTrimmer::tidy(Time now, std::int64_t max_rows) {
  const bool more_to_sweep = sweep(now, max_rows);
  return clean_due(now, max_rows) || more_to_sweep;
}

bool HistoryTrimmer::clean_due(Time now, std::int64_t max_rows) {
  const std::int64_t limit = log_.rows_visited() + max_rows;
  store::Amount room{static_cast<std::size_t>(max_rows), kMaxBytesFreed};
  for (auto due = topics_.due_by(now); !due.empty(); due = topics_.due_by(now)) {
    for (HistoryTopic& topic : due) {
      if (log_.rows_visited() >= limit || room.bytes == 0) return true;
      log_.count_visit();
      refresh(topic, now);
      if (topic.freed < topic.dropped) {
        trim(HistoryTopic(topic), topic, now, log_.measure_dropped(topic, room));
      }
      if (topic.freed == topic.added && topic.due <= now) topics_.erase(topic);
    }
  }
  return false;
}

bool HistoryTrimmer::sweep(Time now, std::int64_t max_rows) {
  const std::int64_t limit = log_.rows_visited() + max_rows;
  while (rules_.swept() < rules_.last_change()) {
    if (!sweep_) sweep_ = Sweep{rules_.last_change(), 0, log_.newest()};
    auto topics = topics_.numbered_between(sweep_->cursor, sweep_->last);
    for (HistoryTopic& topic : topics) {
      if (log_.rows_visited() >= limit) return true;
      log_.count_visit();
      refresh(topic, now);
      sweep_->cursor = topic.id;
    }
    if (topics.empty()) {
      rules_.set_swept(sweep_->change);
      sweep_.reset();
    }
  }
  return false;
}

}  // namespace holler::sqlite
