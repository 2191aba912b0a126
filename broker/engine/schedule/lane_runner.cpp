#include "broker/engine/schedule/lane_runner.h"

#include <algorithm>
#include <unordered_set>

namespace holler::engine {

void LaneRunner::resume() {
  const auto may_resume = [this](ClientId client) {
    return parts_.lane.is_durable || !parts_.tasks.is_in_durable_lane(client);
  };
  parts_.tasks.put_back(parts_.lane, parts_.blocked.resume(parts_.lane, may_resume));
  parts_.commands.run_side_effects();
}

void LaneRunner::run_tasks() {
  const Lane& lane = parts_.lane;
  // Those that arrive meanwhile are for the next group.
  const std::size_t count = std::min(parts_.tasks.of(lane).size(), Lane::kMaxCommands);
  for (std::size_t started = 0; started < count && !lane.work.is_enough(); ++started) {
    Task& task = parts_.tasks.start_next(lane);
    lane.is_durable ? start_in_durable_lane(task) : start_in_memory_lane(task);
  }
}

void LaneRunner::start_in_memory_lane(Task& task) {
  const ClientId client = task.submission.client;
  const Command& command = task.submission.command;
  TaskQueues& tasks = parts_.tasks;
  const auto* leave = std::get_if<Leave>(&command);
  if (leave != nullptr) parts_.workers.stop_deliveries(client, std::nullopt);
  if (const auto* close = std::get_if<CloseScope>(&command)) {
    parts_.workers.stop_deliveries(client, close->scope);
  }

  // No outcome depends on the order of these three, so they wait for nothing.
  if (!is_one_of<JobsWritten, Paused, UpdateRights>(command)) {
    const bool is_behind_commit = tasks.is_in_durable_lane(client);
    if (is_behind_commit && (tasks.has_deferred(client) || parts_.blocked.contains(client))) {
      tasks.defer(task);
      return;
    }
    if (parts_.blocked.queue_if_blocked(task, parts_.lane)) return;
    const LaneChoice choice = parts_.chooser.choose(task, parts_.lane);
    if (is_behind_commit || choice == LaneChoice::kDurable) {
      // So that a client that connects again finds its temporary queues gone.
      if (leave != nullptr && !is_behind_commit) parts_.commands.leave_memory(client, *leave);
      choice == LaneChoice::kMemory ? tasks.defer(task) : tasks.hand_to_durable_lane(task);
      return;
    }
  }
  parts_.commands.run(task);
  parts_.commands.run_side_effects();
}

void LaneRunner::start_in_durable_lane(Task& task) {
  const ClientId client = task.submission.client;
  const Command& command = task.submission.command;
  if (parts_.blocked.queue_if_blocked(task, parts_.lane)) return;
  // Jobs in memory are settled only after the commit, and other commands could notice that.
  const bool is_behind_settlement =
      parts_.settler.has_deferred(client) &&
      !is_one_of<Publish, Settle, Refused, UpdateRights, StopWaiting>(command);
  try {
    if (is_behind_settlement || parts_.chooser.choose(task, parts_.lane) == LaneChoice::kMemory) {
      parts_.blocked.add(task, parts_.lane, {.retry = Obstacle::Retry::kInMemoryLane});
    } else {
      parts_.commands.run(task);
    }
  } catch (const StoreError&) {
    // The rollback turns this answer into a refusal, as it does the others of the group.
    if (task.submission.command_id != 0) parts_.lane.events.push_back({client, task.make_answer()});
    throw;
  }
  parts_.commands.run_side_effects();
  // At once, so that a short replay is live before the next publish can trim it.
  if (const auto* replay = std::get_if<StartReplay>(&command)) {
    parts_.replays.advance(client, replay->replay, replay->first_chunk);
  }
}

void LaneRunner::serve_queues() {
  parts_.settler.enforce_deadlines(parts_.lane, [this] {
    std::unordered_set<DeliveryId> settled;
    const auto add = [&](const Task& task) { task.add_deliveries_to(settled); };
    parts_.tasks.for_each_task(add);
    parts_.blocked.for_each_task(add);
    return settled;
  });
  parts_.dispatcher.dispatch(parts_.lane);
  parts_.dead_letters.retry_stuck(parts_.lane);
  parts_.commands.run_side_effects();
}

Time LaneRunner::next_run() const {
  const Lane& lane = parts_.lane;
  if (!parts_.tasks.of(lane).empty() || !lane.events.empty()) return lane.now;
  const Time for_queues = std::min(
      {lane.schedule.next_run(lane.now), parts_.dead_letters.next_run(lane), lane.next_deadline,
       lane.next_tidy, lane.queues_to_delete.empty() ? Time::max() : lane.now});
  return std::min({parts_.blocked.next_run(lane), lane.output.next_run(),
                   std::max(lane.backoff_until, for_queues)});
}

}  // namespace holler::engine
