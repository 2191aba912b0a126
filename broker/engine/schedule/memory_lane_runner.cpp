#include "broker/engine/schedule/memory_lane_runner.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::engine {

MemoryLaneRunner::MemoryLaneRunner(const Parts& parts)
    : parts_(parts), next_tidy_(parts.lane.now + Lane::kTidyInterval) {}

void MemoryLaneRunner::submit(Submission submission, bool is_urgent) {
  Task task{std::move(submission), ++last_sequence_};
  const Command& command = task.submission.command;
  if (const auto* update = std::get_if<UpdateRights>(&command))
    parts_.pending_rights.add(task, update->user);
  if (const auto* list = std::get_if<ListQueues>(&command); list != nullptr && list->may_be_stale) {
    parts_.listings.watch(task.submission);
    return;
  }
  is_urgent ? tasks_.push_front(std::move(task)) : tasks_.push_back(std::move(task));
}

void MemoryLaneRunner::put_back(std::vector<Task> tasks) {
  tasks_.insert(tasks_.begin(), std::make_move_iterator(tasks.begin()),
                std::make_move_iterator(tasks.end()));
}

std::unordered_set<DeliveryId> MemoryLaneRunner::pending_settlements() {
  std::unordered_set<DeliveryId> settled;
  const auto add = [&](const Task& task) { task.add_deliveries_to(settled); };
  std::for_each(tasks_.begin() + static_cast<std::ptrdiff_t>(started_), tasks_.end(), add);
  parts_.durable_tasks.for_each_task(add);
  parts_.blocked.for_each_task(add);
  return settled;
}

void MemoryLaneRunner::run() {
  Lane& lane = parts_.lane;
  put_back(parts_.blocked.resume(
      lane, [this](ClientId client) { return !parts_.durable_tasks.is_busy(client); }));
  parts_.commands.run_side_effects();  // The durable lane may have left some work.
  while (started_ < std::min(tasks_.size(), Lane::kMaxCommands) && !lane.work.is_enough())
    route(tasks_[started_++]);

  parts_.listings.answer_overdue();
  parts_.settler.enforce_deadlines(lane, [this] { return pending_settlements(); });
  parts_.dispatcher.dispatch(lane);
  parts_.dead_letters.retry_stuck(lane);
  parts_.commands.run_side_effects();
  if (lane.now >= next_tidy_) tidy();

  lane.store.commit();
  parts_.dead_letter_router.committed();
  parts_.blocked.committed(lane);
  tasks_.erase(tasks_.begin(),
               tasks_.begin() + static_cast<std::ptrdiff_t>(std::exchange(started_, 0)));
}

void MemoryLaneRunner::route(Task& task) {
  using Choice = LaneChooser::Choice;
  const ClientId client = task.submission.client;
  DurableTasks& durable = parts_.durable_tasks;
  parts_.pending_rights.apply_to(task);
  const auto* leave = std::get_if<Leave>(&task.submission.command);
  if (const auto* close = std::get_if<CloseScope>(&task.submission.command);
      close != nullptr || leave != nullptr) {
    parts_.workers.stop_deliveries(client,
                                   close != nullptr ? std::optional(close->scope) : std::nullopt);
  }

  // No outcome depends on the order of these three, so they wait for nothing.
  if (!is_one_of<JobsWritten, Paused, UpdateRights>(task.submission.command)) {
    const bool is_busy = durable.is_busy(client);
    if (is_busy && (durable.has_backlog(client) || parts_.blocked.contains(client))) {
      durable.add_to_backlog(task);
      return;
    }
    if (parts_.blocked.queue_if_blocked(task, parts_.lane)) return;
    const Choice choice = parts_.chooser.choose(task, parts_.lane);
    if (is_busy || choice == Choice::kDurable) {
      // So that a client that connects again finds its temporary queues gone.
      if (leave != nullptr && !is_busy) parts_.commands.leave_memory(client, *leave);
      choice == Choice::kMemory ? durable.add_to_backlog(task) : durable.push_back(task);
      return;
    }
  }
  parts_.commands.run(task);
  parts_.commands.run_side_effects();
}

void MemoryLaneRunner::tidy() {
  Lane& lane = parts_.lane;
  next_tidy_ = lane.now + Lane::kTidyInterval;
  if (!lane.store.is_open()) return;
  // Evictable queues may have taken the room that a blocked publisher waits for.
  if (const std::size_t bytes = parts_.blocked.largest_shortage(lane); bytes > 0)
    parts_.eviction.make_room(bytes);
  if (lane.store.call([&](store::Store& store) { return store.tidy(lane.now); }))
    next_tidy_ = lane.now;
}

Time MemoryLaneRunner::next_run() const {
  const Lane& lane = parts_.lane;
  if (!tasks_.empty() || !lane.events.empty() || parts_.workers.has_woken() ||
      parts_.dead_letters.has_pending(lane) || parts_.auto_delete.has_due(lane)) {
    return lane.now;
  }
  return std::min({parts_.blocked.next_run(lane), lane.output.next_run(),
                   lane.schedule.next_run(lane.now),
                   std::as_const(parts_.workers).next_deadline(lane),
                   parts_.dead_letters.next_retry(lane), parts_.listings.next_run(), next_tidy_});
}

}  // namespace holler::engine
