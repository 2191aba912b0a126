#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// Answers ListQueues. One that may be stale is called a scrape, because /metrics sends it. A scrape
// is answered by the durable lane or, if that takes too long, by the memory lane with the counts of
// the last commit. If both answer, the shard ignores the second.
class Listings {
 public:
  Listings(Catalog& catalog, Lane& memory, Lane& durable_lane)
      : catalog_(catalog), memory_(memory), durable_lane_(durable_lane) {}

  Obstacle run(const Submission& from, Lane& current, Answer& answer);

  // A scrape keeps no order with its client's other commands, so that those do not wait for the
  // disk either.
  void add_scrape(Submission from);
  // For the durable lane. They are removed only when its group ends, as the commit may be slow.
  bool has_new_scrapes() const { return has_new_scrapes_; }
  void answer_scrapes();
  void remove_answered_scrapes();
  // For the memory lane.
  void answer_overdue_scrapes();
  Time next_run() const;
  void restart_timers();

 private:
  struct Scrape {
    Submission from;
    std::optional<Time> deadline;  // Set in the memory lane's next group.
    bool is_answered = false;      // In the durable lane's current group.
  };
  struct StoreCounts {
    std::optional<BufferedStore::AllCounts> durable;  // Empty if they are not known.
    std::optional<BufferedStore::AllCounts> in_memory;
  };

  StoreCounts read_counts(const Lane& current);
  std::shared_ptr<Results> list(const Submission& from, const StoreCounts& counts, Lane& current);
  void send_answer(const Scrape& scrape, const StoreCounts& counts, Lane& current);

  Catalog& catalog_;
  Lane& memory_;
  Lane& durable_lane_;
  std::vector<Scrape> scrapes_;
  bool has_new_scrapes_ = false;
};

}  // namespace holler::engine
