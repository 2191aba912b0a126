#pragma once

#include <cstdint>
#include <deque>
#include <unordered_set>
#include <vector>

#include "broker/engine/commands/command_runner.h"

namespace holler::engine {

// Runs the groups of the memory lane. Every command comes here first. It runs here, waits behind an
// earlier one of its client, or is handed to the durable lane.
class MemoryLaneRunner {
 public:
  struct Parts {
    Lane& lane;
    CommandRunner& commands;
    const LaneChooser& chooser;
    BlockedClients& blocked;
    DurableTasks& durable_tasks;
    PendingRights& pending_rights;
    Listings& listings;
    Workers& workers;
    Settler& settler;
    Dispatcher& dispatcher;
    DeadLetters& dead_letters;
    DeadLetterRouter& dead_letter_router;
    const AutoDelete& auto_delete;
    Eviction& eviction;
  };

  explicit MemoryLaneRunner(const Parts& parts);

  // With `is_urgent`, it goes ahead of all others.
  void submit(Submission submission, bool is_urgent = false);
  void put_back(std::vector<Task> tasks);
  bool has_tasks() const { return !tasks_.empty(); }
  // The deliveries that are settled by commands which have not run yet, wherever those are.
  std::unordered_set<DeliveryId> pending_settlements();

  void run();
  Time next_run() const;
  void shift_timers(Duration step) { next_tidy_ += step; }

 private:
  void route(Task& task);
  void tidy();

  const Parts parts_;
  std::deque<Task> tasks_;
  std::size_t started_ = 0;  // Of those, in this group.
  std::uint64_t last_sequence_ = 0;
  Time next_tidy_;
};

}  // namespace holler::engine
