#pragma once

#include "broker/engine/commands/listings.h"
#include "broker/engine/commands/queue_commands.h"
#include "broker/engine/schedule/durable_tasks.h"
#include "broker/engine/schedule/lane_chooser.h"
#include "broker/engine/schedule/pending_rights.h"
#include "broker/engine/schedule/resubmissions.h"
#include "broker/engine/shared/shared_store_watcher.h"

namespace holler::engine {

// Runs one command: it checks it, passes it to the part that knows it, and then answers it or makes
// it wait. Each lane has one.
class CommandRunner {
 public:
  struct Parts {
    Lane& lane;
    Lane& memory;
    Lane& durable_lane;
    Catalog& catalog;
    CatalogSync& sync;
    Declarations& declarations;
    Workers& workers;
    Settler& settler;
    AutoDelete& auto_delete;
    DeadLetterRouter& dead_letter_router;
    PublishRunner& publish_runner;
    QueueCommands& queue_commands;
    Listings& listings;
    Replays& replays;
    Backups& backups;
    FeedReader& feed;
    SharedStoreWatcher& shared_store;
    const LaneChooser& chooser;
    BlockedClients& blocked;
    DurableTasks& durable_tasks;
    PendingRights& pending_rights;
    Resubmissions& resubmissions;
  };

  explicit CommandRunner(const Parts& parts) : parts_(parts) {}

  // The task is left empty if it has to wait, or has gone to the other lane.
  void run(Task& task);
  // Sends on the dead letters that the lane's queues have given up, and deletes abandoned queues.
  void run_side_effects();
  // The part of a Leave that is in memory, which may be done twice. False if it must be repeated
  // soon.
  bool leave_memory(ClientId client, const Leave& command);

 private:
  Obstacle check_and_execute(Task& task, Answer& answer, bool changes_shared_catalog);
  // False if the task is finished, and then the obstacle is at most a refusal.
  bool postpone(Task& task, Obstacle& obstacle);

  template <class T>
  Obstacle execute(T& command, Task& task, Answer& answer);
  Obstacle execute(Publish& command, Task& task, Answer& answer);
  Obstacle execute(Settle& command, Task& task, Answer& answer);
  Obstacle execute(ListQueues& command, Task& task, Answer& answer);
  Obstacle execute(CloseScope& command, Task& task, Answer& answer);
  Obstacle execute(Leave& command, Task& task, Answer& answer);
  Obstacle execute(UpdateRights& command, Task& task, Answer& answer);
  Obstacle execute(Barrier& command, Task& task, Answer& answer);
  Obstacle execute(ReadBackup& command, Task& task, Answer& answer);
  // For the commands that are always finished at once.
  template <class T>
  Refusal apply(const T& command, const Submission& from, Answer& answer);

  // The durable lane's part of a CloseScope or a Leave. The memory lane's follows.
  Obstacle close_durable(Task& task, std::optional<ScopeId> scope, bool orderly,
                         LastSent last_sent);
  void end_forbidden_in_memory(const Submission& from);

  const Parts parts_;
};

}  // namespace holler::engine
