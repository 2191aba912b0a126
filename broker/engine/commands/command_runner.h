#pragma once

#include "broker/engine/commands/job_commands.h"
#include "broker/engine/commands/listings.h"
#include "broker/engine/commands/queue_commands.h"
#include "broker/engine/publish/publish_runner.h"
#include "broker/engine/schedule/lane_chooser.h"
#include "broker/engine/schedule/task_queues.h"
#include "broker/engine/shared/shared_store_watcher.h"
#include "broker/engine/shared/shared_usage.h"

namespace holler::engine {

class Cluster;

// Runs one command: it checks it, passes it to the part that knows it, and then answers it or makes
// it wait. Each lane has one.
class CommandRunner {
 public:
  struct Parts {
    Lane& lane;
    Lane& durable_lane;
    Catalog& catalog;
    CatalogSync& sync;
    Declarations& declarations;
    Workers& workers;
    Settler& settler;
    DeadLetterRouter& dead_letter_router;
    PublishRunner& publish_runner;
    QueueCommands& queue_commands;
    JobCommands& job_commands;
    Listings& listings;
    Replays& replays;
    Backups& backups;
    FeedReader& feed;
    SharedStoreWatcher& shared_store;
    SharedUsage& shared_usage;
    const LaneChooser& chooser;
    BlockedClients& blocked;
    TaskQueues& tasks;
    Cluster& cluster;
  };

  explicit CommandRunner(const Parts& parts) : parts_(parts) {}

  // The task is left empty if it has to wait, or has gone to the other lane.
  void run(Task& task);
  // Sends on the dead letters of the lane's queues, and auto-deletes the queues that are due.
  void run_side_effects();
  // The part of a Leave that is in memory, which may be done twice. False if it must be repeated
  // soon.
  bool leave_memory(ClientId client, const Leave& command);

 private:
  Obstacle check_and_execute(Task& task, Answer& answer, bool changes_shared_catalog);
  // Sends the answer, or holds it back until other brokers know of what the command has done.
  void send_answer(Task& task, Answer& answer, bool changes_shared_catalog);
  // False if the task is finished, and then the obstacle is at most a refusal.
  bool postpone(Task& task, Obstacle& obstacle);

  template <class T>
  Obstacle execute(T& command, Task& task, Answer& answer);
  // For the commands that are never refused and never wait.
  template <class T>
  void execute_infallible(T& command, const Submission& from);
  Obstacle settle(const Settle& command, Task& task, Answer& answer);
  Obstacle catch_up(const Task& task);
  Obstacle read_backup(const ReadBackup& command, const Submission& from, Answer& answer);
  Obstacle keep(const Keep& command, NamespaceIndex ns);
  Obstacle await_earlier(const Task& task) const;
  Obstacle close_scope(const CloseScope& command, Task& task);
  Obstacle leave(const Leave& command, Task& task);
  // The durable lane's part of those two. The memory lane's follows.
  Obstacle close_durable(Task& task, std::optional<ScopeId> scope, bool orderly,
                         LastSent last_sent);
  Obstacle update_rights(ClientId client);
  void remove_forbidden_bindings(ClientId client, const ClientRights& rights);

  const Parts parts_;
};

}  // namespace holler::engine
