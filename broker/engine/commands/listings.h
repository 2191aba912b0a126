#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "broker/engine/catalog/catalog.h"

namespace holler::engine {

// Answers ListQueues. One that may be stale is answered by whichever comes first: the durable lane,
// or after a short wait the memory lane, with the counts of the last commit. The shard ignores the
// second.
class Listings {
 public:
  Listings(Catalog& catalog, Lane& memory, Lane& durable_lane)
      : catalog_(catalog), memory_(memory), durable_lane_(durable_lane) {}

  static bool has_output_budget(Lane& lane);
  std::shared_ptr<Results> list(const Submission& from, Lane& current);

  // For one that may be stale. It keeps no order with its client's other commands, so that those do
  // not wait for the disk either.
  void watch(const Submission& from);
  bool wants_durable_group() const { return wants_durable_group_; }
  void answer_in_durable_group();
  void answer_overdue();
  Time next_run() const;
  void end_durable_group();
  void restart_timers() {
    for (auto& [key, watched] : watched_) watched.deadline.reset();
  }

 private:
  using Key = std::pair<ClientId, std::uint64_t>;
  struct Watched {
    Submission from;
    std::optional<Time> deadline;  // Set in the memory lane's next group.
  };

  Catalog& catalog_;
  Lane& memory_;
  Lane& durable_lane_;
  std::map<Key, Watched> watched_;
  std::vector<Key> answered_in_durable_group_;
  bool wants_durable_group_ = false;
};

}  // namespace holler::engine
