#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/history_store.h"
#include "broker/store/sqlite/history/history_limits.h"
#include "broker/store/sqlite/history/history_trimmer.h"

namespace holler::sqlite {

// The HistoryReader of SQLite. It lists the next seqs to read, its plan, and then fetches them.
// There are two ways to plan. A topic scan looks at each topic under the pattern's literal prefix,
// which suits few topics. A log scan walks the log, which suits many. After a topic scan it may
// scan as many rows of the log as that cost, so neither way can cost much more than the other would
// have.
class HistoryReplay final : public store::HistoryReader, HistoryTrimmer::Watcher {
 public:
  struct Parts {
    HistoryLog& log;
    HistoryTopics& topics;
    HistoryTrimmer& trimmer;
    HistoryLimits limits;
  };

  // Reads what follows `after`, but of what is already there only the `last` of each topic.
  HistoryReplay(const Parts& parts, store::NamespaceId namespace_id, std::string_view pattern,
                Seq after, std::int64_t last);

  // Takes the first step, and returns false if it finds that something after `after` is gone.
  // With very many topics the search goes on in next(), which yields no message until it is over.
  bool open(core::Time now);

  Chunk next(store::Amount most, core::Time now) override;

 private:
  struct TopicScan {
    Seq last = 0;        // Later messages are left for the next plan.
    std::string cursor;  // The names up to this one have been visited.
    std::int64_t cost = 0;
  };

  void on_dropped(const HistoryTopic& topic) override;

  const std::string& pattern() const { return watching_.pattern(); }
  bool matches(const HistoryTopic& topic) const;
  bool has_plan() const { return !topic_scan_ && !plan_.empty(); }
  bool at_end() const { return !topic_scan_ && position_ == log_.newest(); }
  void notice_skip();
  Ordinal first_wanted(const HistoryTopic& topic);

  void scan_topics(core::Time now, std::int64_t limit);
  bool plan_topics(core::Time now, std::int64_t limit);
  void plan_topic(HistoryTopic& topic, core::Time now);
  bool add_to_plan(Seq seq);
  void scan_log(std::int64_t limit);
  void adopt_plan(Seq last);
  std::optional<store::KeptMessage> fetch(core::Time now);

  HistoryLog& log_;
  HistoryTopics& topics_;
  HistoryTrimmer& trimmer_;
  HistoryLimits limits_;
  store::PatternIndex<Watcher>::Entry watching_;

  store::NamespaceId namespace_id_;
  Seq after_;
  std::int64_t last_;
  Seq newest_at_start_;
  bool starting_ = true;  // The first topic scan is not over.
  bool gap_ = false;
  std::optional<Seq> skip_;  // What followed this seq was lost in a restore.

  Seq position_;           // All up to here has been dealt with.
  std::vector<Seq> plan_;  // A heap during a topic scan, and after it the next seq is at the back.
  Seq planned_to_ = 0;
  std::optional<TopicScan> topic_scan_;
  std::int64_t scan_credit_ = 0;
};

}  // namespace holler::sqlite
