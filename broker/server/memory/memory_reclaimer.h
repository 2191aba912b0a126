#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "broker/net/events.h"
#include "broker/server/flow/input_limiter.h"
#include "broker/server/memory/memory_budget.h"
#include "broker/server/memory/memory_throttle.h"
#include "broker/server/memory/read_rate_monitor.h"
#include "broker/server/shards/per_shard.h"

namespace holler::server {

class ClientTable;

// Cuts clients off to free memory: those that have stopped reading, and others only if making
// senders wait was not enough. Each shard lists its candidates, and the first shard chooses among
// all of them, so that two shards do not both cut for the same excess.
class MemoryReclaimer {
 public:
  MemoryReclaimer(ShardContext& shard, ClientTable& clients, MemoryBudget& memory,
                  const MemoryThrottle& throttle, const InputLimiter& input,
                  PerShard<MemoryReclaimer> all_shards);

  void end_iteration();
  void on_publishers_resumed() { ticks_paused_ = 0; }

 private:
  using Shortage = MemoryBudget::Shortage;
  struct Candidate {
    Shortage shortage;
    std::pair<int, std::int64_t> rank;  // The highest is cut first.
    std::size_t bytes;
    core::ClientId id;
    // If false, it is about to count as stalled, so no smaller one is cut off in its place.
    bool may_cut_now = true;
  };
  using Candidates = std::vector<Candidate>;
  using FindCandidates = std::function<Candidates(MemoryReclaimer&)>;

  bool are_senders_waiting_for_readers() const;
  void reclaim_input();
  void tick();
  void check_readers();
  void reclaim(FindCandidates find);
  void cut_off_enough(Candidates candidates);
  // Returns whether it cut any.
  bool cut_off(Shortage shortage, const Candidates& candidates, std::size_t bytes_to_free);

  Candidates input_holders() const;
  Candidates backlog_holders() const;
  Candidates stalled_readers(bool include_slow);

  ShardContext& shard_;
  ClientTable& clients_;
  MemoryBudget& memory_;
  const MemoryThrottle& throttle_;
  const InputLimiter& input_limiter_;
  const PerShard<MemoryReclaimer> all_shards_;
  ReadRateMonitor read_rates_;
  std::size_t ticks_paused_ = 0;  // How long senders have waited for live backlogs to shrink.
  net::Timer timer_;

  // Only the first shard uses these.
  bool is_checking_readers_ = false;
  bool is_pause_too_long_ = false;
  bool is_gathering_ = false;
  unsigned cuts_in_a_row_ = 0;
};

}  // namespace holler::server
