#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "broker/store/pattern_index.h"
#include "broker/store/sqlite/history/history_log.h"
#include "broker/store/sqlite/history/history_rules.h"
#include "broker/store/sqlite/history/history_topics.h"

namespace holler::sqlite {

// Applies the rules to a topic whenever it is read or appended to, and in the background. To drop a
// message is to hide it from readers, and to free it is to delete its row.
class HistoryTrimmer {
 public:
  class Watcher {
   public:
    virtual ~Watcher() = default;
    // `topic.dropped` has just risen.
    virtual void on_dropped(const HistoryTopic& topic) = 0;
  };

  HistoryTrimmer(HistoryRules& rules, HistoryTopics& topics, HistoryLog& log)
      : rules_(rules), topics_(topics), log_(log) {}

  store::PatternIndex<Watcher>& watchers() { return watchers_; }

  // Drops what no rule wants any more. It costs nothing if that is known to be nothing.
  void refresh(HistoryTopic& topic, core::Time now);
  // The same for a topic that has grown from `stored`. It frees as many rows as were added.
  void finish_append(const HistoryTopic& stored, HistoryTopic& topic, core::Time now);

  // Returns whether there is more to do than `max_rows` allowed.
  bool tidy(core::Time now, std::int64_t max_rows);
  void abandon_sweep() { sweep_.reset(); }

 private:
  using Rules = std::vector<const HistoryRules::Rule*>;

  // A pass over all topics, after which the rules that had ended can be deleted.
  struct Sweep {
    std::int64_t change = 0;
    Seq cursor = 0;
    Seq last = 0;
  };

  void trim(const HistoryTopic& stored, HistoryTopic& topic, core::Time now,
            std::int64_t most_freed);
  Ordinal count_unwanted(const HistoryTopic& topic, Ordinal added, const Rules& rules,
                         HistoryRules::Change moment);
  core::Time next_due(const HistoryTopic& topic, const Rules& rules);
  bool clean_due(core::Time now, std::int64_t max_rows);
  bool sweep(core::Time now, std::int64_t max_rows);

  HistoryRules& rules_;
  HistoryTopics& topics_;
  HistoryLog& log_;
  store::PatternIndex<Watcher> watchers_;
  std::optional<Sweep> sweep_;
};

}  // namespace holler::sqlite
