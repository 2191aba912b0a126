#include "broker/engine/schedule/memory_lane_runner.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::engine {

MemoryLaneRunner::MemoryLaneRunner(const Parts& parts)
    : with_(parts), next_tidy_(parts.lane.now + Lane::kTidyInterval) {}

void MemoryLaneRunner::submit(Submission submission, bool is_urgent) {
  Task task{std::move(submission), ++last_sequence_};
  const Command& command = task.submission.command;
  if (const auto* update = std::get_if<UpdateRights>(&command))
    with_.pending_rights.add(task, update->user);
  if (const auto* list = std::get_if<ListQueues>(&command); list != nullptr && list->may_be_stale) {
    with_.listings.watch(task.submission);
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
  with_.durable_tasks.for_each_task(add);
  with_.blocked.for_each_task(add);
  return settled;
}

void MemoryLaneRunner::run() {
  Lane& lane = with_.lane;
  put_back(with_.blocked.resume(
      lane, [this](ClientId client) { return !with_.durable_tasks.is_busy(client); }));
  with_.commands.follow_up();  // The durable lane may have left some work.
  while (started_ < std::min(tasks_.size(), Lane::kMaxCommands) && !lane.work.is_enough())
    route(tasks_[started_++]);

  with_.listings.answer_overdue();
  with_.settler.enforce_deadlines(lane, [this] { return pending_settlements(); });
  with_.dispatcher.dispatch(lane);
  with_.dead_letters.retry_stuck(lane);
  with_.commands.follow_up();
  if (lane.now >= next_tidy_) tidy();

  lane.store.commit();
  with_.dead_letter_router.committed();
  with_.blocked.committed(lane);
  tasks_.erase(tasks_.begin(),
               tasks_.begin() + static_cast<std::ptrdiff_t>(std::exchange(started_, 0)));
}

void MemoryLaneRunner::route(Task& task) {
  using Choice = LaneChooser::Choice;
  const ClientId client = task.submission.client;
  DurableTasks& durable = with_.durable_tasks;
  with_.pending_rights.apply_to(task);
  const auto* leave = std::get_if<Leave>(&task.submission.command);
  if (const auto* close = std::get_if<CloseScope>(&task.submission.command);
      close != nullptr || leave != nullptr) {
    with_.workers.stop_deliveries(client,
                                  close != nullptr ? std::optional(close->scope) : std::nullopt);
  }

  // No outcome depends on the order of these three, so they wait for nothing.
  if (!is_one_of<Drained, Paused, UpdateRights>(task.submission.command)) {
    const bool is_busy = durable.is_busy(client);
    if (is_busy && (durable.has_backlog(client) || with_.blocked.contains(client))) {
      durable.add_to_backlog(task);
      return;
    }
    if (with_.blocked.hold_up(task, with_.lane)) return;
    const Choice choice = with_.chooser.choose(task, with_.lane);
    if (is_busy || choice == Choice::kDurable) {
      // So that a client that connects again finds its temporary queues gone.
      if (leave != nullptr && !is_busy) with_.commands.leave_memory(client, *leave);
      choice == Choice::kMemory ? durable.add_to_backlog(task) : durable.push_back(task);
      return;
    }
  }
  with_.commands.run(task);
  with_.commands.follow_up();
}

void MemoryLaneRunner::tidy() {
  Lane& lane = with_.lane;
  next_tidy_ = lane.now + Lane::kTidyInterval;
  if (!lane.store.is_open()) return;
  // Evictable queues may have taken the room that a blocked publisher waits for.
  if (const std::size_t bytes = with_.blocked.largest_shortage(lane); bytes > 0)
    with_.eviction.make_room(bytes);
  if (lane.store.call([&](store::Store& store) { return store.tidy(lane.now); }))
    next_tidy_ = lane.now;
}

Time MemoryLaneRunner::next_run() const {
  const Lane& lane = with_.lane;
  if (!tasks_.empty() || !lane.events.empty() || with_.workers.has_woken() ||
      with_.dead_letters.has_pending(lane) || with_.auto_delete.has_due(lane)) {
    return lane.now;
  }
  return std::min({with_.blocked.next_run(lane), lane.output.next_run(),
                   lane.schedule.next_run(lane.now),
                   std::as_const(with_.workers).next_deadline(lane),
                   with_.dead_letters.next_retry(lane), with_.listings.next_run(), next_tidy_});
}

}  // namespace holler::engine
