#pragma once

#include "broker/engine/commands/command_runner.h"

namespace holler::engine {

// The steps of a group that both lanes have: running the lane's tasks, and serving its queues. Each
// lane has one.
class LaneRunner {
 public:
  struct Parts {
    Lane& lane;
    CommandRunner& commands;
    const LaneChooser& chooser;
    TaskQueues& tasks;
    BlockedClients& blocked;
    Workers& workers;
    Settler& settler;
    Dispatcher& dispatcher;
    DeadLetters& dead_letters;
    Replays& replays;
  };

  explicit LaneRunner(const Parts& parts) : parts_(parts) {}

  // Takes up the tasks whose wait is over, and any work that the other lane has left.
  void resume();
  void run_tasks();
  // Takes back overdue jobs, delivers and expires jobs, and moves dead letters.
  void serve_queues();
  // When these steps, or tidying the store, are next due.
  Time next_run() const;

 private:
  // The task runs now, waits behind an earlier one of its client, or goes to the other lane.
  void start_in_memory_lane(Task& task);
  void start_in_durable_lane(Task& task);

  const Parts parts_;
};

}  // namespace holler::engine
