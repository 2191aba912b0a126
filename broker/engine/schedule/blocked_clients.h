#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/engine/lane/lane.h"
#include "broker/engine/schedule/task.h"

namespace holler::engine {

// The clients whose next command cannot be finished now, each with the commands behind it. Each
// wait belongs to the lane that can tell when it is over. `current` is always the lane that is
// running.
class BlockedClients {
 public:
  BlockedClients(Lane& memory, Lane& durable_lane, std::size_t memory_limit);

  // These take the task. If it has overtaken a blocked one, it joins that wait and soon tries
  // again.
  void await_next_group(Task& task, Lane& current, Lane& next);
  void await_poll(Task& task, Lane& current);
  void await_room(Task& task, Lane& current, Shortage shortage, std::string reason);
  void await_output(Task& task, Lane& current);
  // It goes on once other brokers have this version of the catalog.
  void await_other_brokers(Task& task, std::int64_t catalog_version);

  bool contains(ClientId client) const { return waits_.contains(client); }
  // Takes the task if it must stay behind one that waits.
  bool queue_if_blocked(Task& task, Lane& current);
  // Takes the task if its client waits at all.
  bool join(Task& task);

  // Returns the tasks that can go on, in order. A client for which `is_free` is false stays as it
  // is.
  std::vector<Task> resume(Lane& current, const std::function<bool(ClientId)>& is_free);
  void check_soon(const Lane& lane) { lanes_[lane].next_check = lane.now; }
  Time next_run(const Lane& lane) const;
  // Whether any would go on without anybody's help.
  bool has_unfinished_work() const;
  // The most room that is waited for in the lane's store.
  std::size_t largest_shortage(const Lane& lane) const;

  void for_each_task(const std::function<void(Task&)>& visit);
  void for_each_task_of(ClientId client, const std::function<void(Task&)>& visit);

  void stop_waiting(ClientId client, ScopeId scope, Lane& current);
  // Why the task may not wait for room or output, if its client or its scope is closing.
  Refusal refusal_to_wait(const Task& task) const;
  void forget(ClientId client) { closing_.erase(client); }

  void committed(const Lane& current);
  // What they did in this group of the durable lane is undone.
  void roll_back(const Error& error);
  void shift_timers(Duration step);

 private:
  enum class Cause : std::uint8_t { kNextGroup, kPoll, kStoreIsFull, kOutput, kOtherBrokers };

  struct Wait {
    Cause cause = Cause::kNextGroup;
    Lane* lane = nullptr;
    std::vector<Task> tasks;
    Time since;
    std::size_t bytes_wanted = 0;
    std::int64_t catalog_version = 0;
    std::optional<Time> retry_overtakers_at;
  };
  struct LaneState {
    Time next_check = Time::max();
    bool wants_output = false;
    std::vector<ClientId> begun;  // In this group.
    std::vector<Task> refused;    // The store may point into them until the commit.
  };

  // Null if the task has joined a wait that there was.
  Wait* start(Task& task, Cause cause, Lane& current, Lane& owner);
  static bool may_overtake(const Command& command, const Wait& wait);
  bool can_go_on(const Wait& wait, bool has_output) const;
  // It goes on in the next group, whatever it waited for.
  void release(ClientId client, Wait& wait, Lane& current);
  void refuse_publishes(ClientId client, ScopeId scope, const Error& error, Lane& current);

  Lane& memory_;
  Lane& durable_lane_;
  const std::size_t headroom_;
  std::map<ClientId, Wait> waits_;
  std::set<ClientId> closing_;
  std::uint64_t last_wait_number_ = 0;
  PerLane<LaneState> lanes_;
};

}  // namespace holler::engine
