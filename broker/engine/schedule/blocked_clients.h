#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "broker/engine/lane/lane.h"
#include "broker/engine/schedule/merged_batches.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

// The clients whose next command cannot be finished now, each with the commands behind it. Each
// wait belongs to the lane that can tell when it is over. `current` is always the lane that is
// running.
class BlockedClients {
 public:
  BlockedClients(Lane& memory, Lane& durable_lane, std::size_t memory_limit);

  // These two take the task. If it has overtaken a blocked one, it joins that wait and soon tries
  // again.
  void add(Task& task, Lane& current, const Obstacle& obstacle);
  // It goes on once other brokers have this version of the catalog.
  void await_shared_catalog(Task& task, std::int64_t catalog_version);

  bool contains(ClientId client) const { return waits_.contains(client); }
  // Takes the task if it must stay behind one that waits.
  bool queue_if_blocked(Task& task, Lane& current);
  // Takes the task if its client waits at all.
  bool join_wait(Task& task);

  // Returns the tasks that can go on, in order. It skips a client unless `may_resume`.
  std::vector<Task> resume(Lane& current, const std::function<bool(ClientId)>& may_resume);
  void check_soon(const Lane& lane) { lanes_[lane].next_check = lane.now; }
  Time next_run(const Lane& lane) const;
  // Whether any would go on without anybody's help.
  bool has_unfinished_work() const;
  // Whether any that came before this Task::sequence waits for other brokers.
  bool awaits_peers_before(std::uint64_t sequence) const;
  // The most room that is waited for in the lane's store, and under each namespace's cap.
  std::vector<Shortage> largest_shortages(const Lane& lane) const;

  void for_each_task(const std::function<void(Task&)>& visit);
  void for_each_task_of(ClientId client, const std::function<void(Task&)>& visit);

  void stop_waiting(ClientId client, ScopeId scope, Lane& current);
  // Why the task may not wait for room or output, if its client or its scope is closing.
  Refusal refusal_to_wait(const Task& task) const;
  void forget(ClientId client) { closing_clients_.erase(client); }

  void committed(const Lane& current);
  // What they did in this group of the durable lane is undone.
  void roll_back(const Error& error);
  void shift_timers(Duration step);
  // For all events, before they leave the engine.
  void split_answers(Events& events) { merged_.split_answers(events); }

 private:
  enum class Cause : std::uint8_t {
    kNextGroup,
    kDelay,
    kStoreIsFull,
    kOutput,
    kSharedCatalog,
    kPeers
  };

  struct Wait {
    Cause cause = Cause::kNextGroup;
    Lane* lane = nullptr;
    std::vector<Task> tasks;
    Time since;
    Shortage shortage;
    std::function<bool()> has_remote_room;  // Set if that store is another broker's.
    std::int64_t catalog_version = 0;
    // Set if a task has overtaken the first one and has then had to wait too.
    std::optional<Time> retry_overtakers_at;
  };
  struct LaneState {
    Time next_check = Time::max();
    bool wants_output = false;
    std::vector<ClientId> new_waits;     // The clients that began to wait in this group.
    std::vector<ClientId> joined_waits;  // Those with an overtaking task that has had to wait too.
    std::vector<Task> refused_tasks;     // The store may point into them until the commit.
  };

  // Null if the task has joined an existing wait.
  Wait* start(Task& task, Cause cause, Lane& current, Lane& checking_lane);
  static bool may_overtake(const Command& command, const Wait& wait);
  bool is_finished(const Wait& wait, bool has_output) const;
  // It goes on in the next group, whatever it waited for.
  void end_wait(ClientId client, Wait& wait, Lane& current);
  void refuse_publishes(ClientId client, ScopeId scope, const Error& error, Lane& current);

  Lane& memory_;
  Lane& durable_lane_;
  const std::size_t memory_limit_;
  MergedBatches merged_;
  std::map<ClientId, Wait> waits_;
  std::set<ClientId> closing_clients_;
  std::uint64_t last_wait_number_ = 0;
  PerLane<LaneState> lanes_;
};

}  // namespace holler::engine
