#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/store/postgres/history/history_log.h"

namespace holler::postgres {

// A HistoryReader that takes no lock. It works from a plan: a list of the seqs that it may deliver.
// It first scans the topics under its pattern. If they have few messages for it, those are the
// whole plan. Otherwise it scans the log from the first of them, and plans a part at a time.
class HistoryReplay final : public store::HistoryReader {
 public:
  // Delivers the messages after `after`, but of those already stored only the `last` of each topic.
  HistoryReplay(Connection& connection, HistoryLog& log, store::NamespaceId namespace_id,
                std::string_view pattern, Seq after, std::int64_t last, core::Time now);

  // False if it is known already that something after `after` is gone.
  bool open();
  Chunk next(store::Amount most, core::Time now) override;

 private:
  struct TopicScan {
    NameRange remaining;
    Seq lowest_seq = 0;  // Of the messages to deliver that it has found so far.
    std::int64_t message_count = 0;
  };
  // A jump of seq, past numbers that the store may have given out and lost.
  struct Skip {
    Seq from = 0;
    Seq to = 0;
  };
  // What decides whether a message is delivered, from the first five columns of a row.
  struct Candidate {
    explicit Candidate(const Row& row)
        : seq(row.number(0)),
          topic(row.bytes(1)),
          ordinal(row.number(2)),
          time(row.time(3)),
          added_at_start(row.number(4)) {}

    Seq seq;
    std::string_view topic;
    std::int64_t ordinal;
    core::Time time;
    std::int64_t added_at_start;  // The topic's last ordinal when the replay began.
  };

  bool should_deliver(const Candidate& message) const;
  // These two return whether a message that it should deliver is gone.
  bool scan_topics();
  bool may_have_erased();
  void find_skip(Seq after);
  void scan_log(Seq end);
  // Returns the seq up to which it has dealt with everything.
  Seq fetch(Chunk& chunk, Seq end, store::Amount most, const HistoryLog::State& state,
            core::Time now);
  // Removes from the chunk what was trimmed meanwhile. False if there are more trims to check.
  bool remove_trimmed(Chunk& chunk);

  Connection& connection_;
  HistoryLog& log_;
  const store::NamespaceId namespace_;
  const std::string pattern_;
  const NameRange names_;
  const Seq after_seq_;
  const std::int64_t last_count_;
  const core::Time start_time_;
  const HistoryLog::State state_at_start_;
  const Seq start_seq_;  // Later messages arrived during the replay, and are all delivered.
  Seq position_;
  std::int64_t last_checked_trim_;
  std::optional<TopicScan> topic_scan_;
  std::optional<Skip> skip_;
  std::vector<Seq> plan_;  // In order: all that it may want from `position_` to `planned_to_`.
  Seq planned_to_;
};

}  // namespace holler::postgres
