#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "broker/engine/catalog/client_rights.h"
#include "broker/engine/lane/lane.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

// The tasks that wait for their turn in each lane.
//
// A client is "in the durable lane" from when one of its tasks is handed to that lane until the
// group which runs it has ended. To keep its commands in order, one that must run in the memory
// lane meanwhile is deferred, and so are all that follow it.
class TaskQueues {
 public:
  explicit TaskQueues(core::NamespaceTable& namespaces) : namespaces_(&namespaces) {}

  // Every command begins in the memory lane. With `is_urgent`, it goes ahead of all others.
  Task& add(Submission submission, bool is_urgent = false);
  // Destroys all tasks.
  void clear();
  std::uint64_t last_sequence() const { return last_sequence_; }
  // Puts tasks that have waited at the front of the lane's queue.
  void put_back(const Lane& lane, std::vector<Task> tasks);
  const std::deque<Task>& of(const Lane& lane) const { return lanes_[lane].tasks; }
  // The task stays in place until end_group(), because the store may point into it.
  Task& start_next(const Lane& lane);
  // Removes the tasks that were started, and puts back the deferred ones that waited for them.
  void end_group(const Lane& lane);
  // Visits all but those that the memory lane has started.
  void for_each_task(const std::function<void(const Task&)>& visit) const;

  // These two take the task.
  void hand_to_durable_lane(Task& task);
  void defer(Task& task);
  bool is_in_durable_lane(ClientId client) const { return durable_clients_.contains(client); }
  bool has_deferred(ClientId client) const;
  bool has_deferred_before(std::uint64_t sequence) const;

  // New rights apply from the moment that they are submitted, and so also to the client's commands
  // which are ahead of the UpdateRights. They are kept here until that command has finished.
  void apply_new_rights(Task& task) const;
  void finish_rights_update(ClientId client);
  // The latest, while any UpdateRights of the client has not finished.
  std::optional<ClientRights> new_rights_of(ClientId client) const;
  // Adds an UpdateRights that goes ahead of all other commands.
  void add_reloaded_rights(ClientId client, ClientRights rights);

  // Nobody can be told if some commands fail, such as a client's leaving. The durable lane records
  // these before it runs them. A rollback makes them retries, which add_retries() submits again.
  void retry_on_rollback(ClientId client, Command command, NamespaceIndex ns = kRootNamespace);
  void committed() { to_retry_on_rollback_.clear(); }
  void roll_back();
  const std::vector<Submission>& retries() const { return retries_; }
  void add_retries();

 private:
  struct LaneTasks {
    std::deque<Task> tasks;   // References to these stay valid while more are added.
    std::size_t started = 0;  // How many of them belong to the current group.
  };
  struct DurableClient {
    std::size_t task_count = 0;
    std::vector<Task> deferred;
  };
  struct NewRights {
    ClientRights rights;  // This and `sequence` are those of the latest UpdateRights.
    std::uint64_t sequence = 0;
    std::size_t unfinished_updates = 0;
  };

  core::NamespaceTable* namespaces_;
  PerLane<LaneTasks> lanes_;
  std::uint64_t last_sequence_ = 0;
  std::unordered_map<ClientId, DurableClient> durable_clients_;
  std::unordered_map<ClientId, NewRights> new_rights_;
  std::vector<Submission> to_retry_on_rollback_;
  std::vector<Submission> retries_;
};

}  // namespace holler::engine
