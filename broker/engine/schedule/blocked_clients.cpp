#include "broker/engine/schedule/blocked_clients.h"
#include "broker/engine/lane/namespace_caps.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::engine {
namespace {

constexpr Duration kCheckInterval{20};

ScopeId scope_of(const Command& command) {
  const auto scope = [](const auto& each) -> ScopeId {
    if constexpr (requires { each.scope; }) return each.scope;
    return 0;
  };
  return std::visit(scope, command);
}

void mark_committed(Task& task) {
  task.progress.committed = task.progress.count;
  task.is_answer_committed = task.answer != nullptr;
}

// Returns whether the task had done anything in the group that has failed.
bool refuse_if_undone(Task& task, const Error& error) {
  if (task.answer ? task.is_answer_committed : task.progress.count == task.progress.committed)
    return false;
  task.is_answer_committed = true;
  task.answer = std::make_unique<Answer>(task.make_answer(error));
  refuse_after_rollback(*task.answer, error);
  return true;
}

Error stopped_waiting() {
  return {ErrorCode::kLimit, "the client closed while this waited for room, so it was not stored"};
}

}  // namespace

BlockedClients::BlockedClients(Lane& memory, Lane& durable_lane, std::size_t memory_limit)
    : memory_(memory), durable_lane_(durable_lane), memory_limit_(memory_limit) {}

BlockedClients::Wait* BlockedClients::start(Task& task, Cause cause, Lane& current,
                                            Lane& checking_lane) {
  const ClientId client = task.submission.client;
  const auto check_by = [](LaneState& state, Time time) {
    state.next_check = std::min(state.next_check, time);
  };
  if (join_wait(task)) {
    waits_.at(client).retry_overtakers_at = memory_.now + kCheckInterval;
    check_by(lanes_.memory, memory_.now + kCheckInterval);
    lanes_[current].joined_waits.push_back(client);
    return nullptr;
  }
  const bool is_immediate =
      cause == Cause::kNextGroup || cause == Cause::kSharedCatalog || cause == Cause::kPeers;
  check_by(lanes_[checking_lane], is_immediate ? checking_lane.now : current.now + kCheckInterval);
  Wait& wait = waits_[client] = {.cause = cause, .lane = &checking_lane, .since = current.now};
  if (task.wait_number == 0) task.wait_number = ++last_wait_number_;
  wait.tasks.push_back(task.take());
  lanes_[current].new_waits.push_back(client);
  return &wait;
}

void BlockedClients::add(Task& task, Lane& current, const Obstacle& obstacle) {
  if (obstacle.retry == Obstacle::Retry::kWithOutputBudget) {
    start(task, Cause::kOutput, current, current);
    lanes_[current].wants_output = true;
  } else if (obstacle.retry == Obstacle::Retry::kAfterPeers) {
    start(task, Cause::kPeers, current, memory_);
  } else if (obstacle.retry == Obstacle::Retry::kAfterDelay) {
    start(task, Cause::kDelay, current, current);
  } else if (obstacle.retry != Obstacle::Retry::kNever) {
    Lane& next = obstacle.retry == Obstacle::Retry::kInMemoryLane ? memory_ : current;
    start(task, Cause::kNextGroup, current, next);
  } else {
    std::function<bool()> has_remote_room = std::exchange(task.until, nullptr);
    Wait* wait = start(task, Cause::kStoreIsFull, current, *obstacle.shortage->lane);
    if (wait == nullptr) return;
    wait->shortage = *obstacle.shortage;
    wait->has_remote_room = std::move(has_remote_room);
    const bool may_be_at_cap = wait->shortage.capped != nullptr || wait->has_remote_room;
    current.events.push_back(
        {task.submission.client, Blocked{obstacle.refusal->text, may_be_at_cap}});
  }
}

void BlockedClients::await_shared_catalog(Task& task, std::int64_t catalog_version) {
  if (Wait* wait = start(task, Cause::kSharedCatalog, durable_lane_, durable_lane_)) {
    wait->catalog_version = catalog_version;
  }
}

bool BlockedClients::may_overtake(const Command& command, const Wait& wait) {
  // No outcome depends on the order of these.
  if (is_one_of<UpdateRights, StopWaiting, JobsWritten, Paused, ContinueReplay>(command)) {
    return true;
  }
  // Every other wait ends without the client's help.
  if (wait.cause != Cause::kStoreIsFull) return false;
  // Settling and consuming make room. A session sends these only when they do not depend on the
  // publishes before them.
  if (is_one_of<Settle, DeclareQueue, DeclareExchange, Consume, SetPrefetch, Cancel>(command)) {
    return true;
  }
  // These must not remove a waiting message's route, or check a condition without that message.
  if (const auto* bind = std::get_if<Bind>(&command)) return !bind->remove;
  if (const auto* deletion = std::get_if<DeleteQueue>(&command)) {
    return !deletion->if_empty && !deletion->if_unused;
  }

  const auto* batch = std::get_if<Publish>(&command);
  const bool settles = batch != nullptr && !batch->settlements.empty();
  const auto is_of_same_scope = [scope = scope_of(command)](const Task& task) {
    return scope_of(task.submission.command) == scope;
  };
  return (settles || is_one_of<Get, CloseScope>(command)) &&
         std::ranges::none_of(wait.tasks, is_of_same_scope);
}

bool BlockedClients::join_wait(Task& task) {
  const auto wait = waits_.find(task.submission.client);
  if (wait == waits_.end()) return false;
  std::vector<Task>& tasks = wait->second.tasks;
  Task taken = task.take();
  const bool waits_for_peers = wait->second.cause != Cause::kStoreIsFull && tasks.front().peer_work;
  if (!waits_for_peers || !merged_.merge(tasks.back(), taken)) tasks.push_back(std::move(taken));
  return true;
}

bool BlockedClients::queue_if_blocked(Task& task, Lane& current) {
  const ClientId client = task.submission.client;
  auto wait = waits_.find(client);
  if (wait == waits_.end()) return false;
  if (std::holds_alternative<Leave>(task.submission.command)) {
    // What it sent before still runs, but nothing waits for room or output any more.
    closing_clients_.insert(client);
    if (wait->second.cause == Cause::kOutput) end_wait(client, wait->second, current);
    if (wait->second.cause == Cause::kStoreIsFull) {
      refuse_publishes(client, 0, {ErrorCode::kStorage, "the client left"}, current);
    }
    wait = waits_.find(client);
  }
  return wait != waits_.end() && !may_overtake(task.submission.command, wait->second) &&
         join_wait(task);
}

// `wait` may be gone once the store has been asked.
bool BlockedClients::is_finished(const Wait& wait, bool has_output) const {
  Lane& lane = *wait.lane;
  if (wait.cause == Cause::kPeers) return !wait.tasks.front().until || wait.tasks.front().until();
  if (wait.cause == Cause::kStoreIsFull && wait.has_remote_room) return wait.has_remote_room();
  if (wait.cause == Cause::kOutput) return has_output || lane.output.has_reserve();
  if (wait.cause == Cause::kNextGroup || wait.cause == Cause::kDelay || !lane.store.is_usable()) {
    return true;
  }
  if (wait.cause == Cause::kSharedCatalog) {
    return lane.store.shared().all_applied(wait.catalog_version);
  }
  const Shortage shortage = wait.shortage;
  return is_over(shortage, lane.now - wait.since, memory_limit_);
}

std::vector<Task> BlockedClients::resume(Lane& current,
                                         const std::function<bool(ClientId)>& may_resume) {
  LaneState& state = lanes_[current];
  const bool has_output = state.wants_output && current.output.ask(OutputBudget::Use::kAnswers);
  if (current.now < state.next_check && !has_output) return {};
  state.next_check = Time::max();
  state.wants_output = false;

  // The other lane may run while a store is asked, so all are decided on before any is taken out.
  std::vector<std::pair<std::uint64_t, ClientId>> finished;
  for (const auto& [client, wait] : waits_) {
    if (wait.lane == &current && may_resume(client)) {
      finished.emplace_back(wait.tasks.front().wait_number, client);
    }
  }
  std::erase_if(finished, [&](const auto& each) {
    const auto wait = waits_.find(each.second);
    return wait == waits_.end() || wait->second.lane != &current ||
           !is_finished(wait->second, has_output);
  });
  std::ranges::sort(finished);  // Those that have waited longest go first.

  std::vector<Task> resumed;
  for (const auto& [number, client] : finished) {
    const auto wait = waits_.find(client);
    if (wait == waits_.end() || wait->second.lane != &current) continue;
    if (wait->second.cause == Cause::kStoreIsFull) current.events.push_back({client, Blocked()});
    std::ranges::move(wait->second.tasks, std::back_inserter(resumed));
    waits_.erase(wait);
  }
  for (auto& [client, wait] : waits_) {
    if (!current.is_durable && wait.retry_overtakers_at.value_or(Time::max()) <= current.now &&
        may_resume(client)) {
      // All but the first are routed again. Those that may not overtake come back in the same
      // order.
      wait.retry_overtakers_at.reset();
      std::move(wait.tasks.begin() + 1, wait.tasks.end(), std::back_inserter(resumed));
      wait.tasks.resize(1);
    }
    state.wants_output |= wait.lane == &current && wait.cause == Cause::kOutput;
    if (wait.lane == &current || (wait.retry_overtakers_at && !current.is_durable)) {
      state.next_check = std::min(state.next_check, current.now + kCheckInterval);
    }
  }
  return resumed;
}

void BlockedClients::end_wait(ClientId client, Wait& wait, Lane& current) {
  if (std::exchange(wait.cause, Cause::kNextGroup) == Cause::kStoreIsFull) {
    current.events.push_back({client, Blocked()});
  }
  wait.lane = &memory_;  // That lane routes every command, and is never stalled.
  check_soon(memory_);
}

Time BlockedClients::next_run(const Lane& lane) const {
  return waits_.empty() ? Time::max() : lanes_[lane].next_check;
}

bool BlockedClients::has_unfinished_work() const {
  return std::ranges::any_of(
      waits_, [](const auto& wait) { return wait.second.cause == Cause::kNextGroup; });
}

bool BlockedClients::awaits_peers_before(std::uint64_t sequence) const {
  return std::ranges::any_of(waits_, [=](const auto& each) {
    const Wait& wait = each.second;
    const Task& first = wait.tasks.front();
    return first.sequence < sequence && wait.cause != Cause::kStoreIsFull &&
           (first.until || first.peer_work);
  });
}

std::vector<Shortage> BlockedClients::largest_shortages(const Lane& lane) const {
  std::vector<Shortage> largest;
  for (const auto& [client, wait] : waits_) {
    if (wait.cause != Cause::kStoreIsFull || wait.lane != &lane || wait.has_remote_room) continue;
    const auto known = std::ranges::find(largest, wait.shortage.capped, &Shortage::capped);
    if (known == largest.end()) {
      largest.push_back(wait.shortage);
    } else {
      known->bytes = std::max(known->bytes, wait.shortage.bytes);
    }
  }
  return largest;
}

void BlockedClients::for_each_task(const std::function<void(Task&)>& visit) {
  for (auto& [client, wait] : waits_) std::ranges::for_each(wait.tasks, visit);
}

void BlockedClients::for_each_task_of(ClientId client, const std::function<void(Task&)>& visit) {
  if (const auto wait = waits_.find(client); wait != waits_.end()) {
    std::ranges::for_each(wait->second.tasks, visit);
  }
}

void BlockedClients::stop_waiting(ClientId client, ScopeId scope, Lane& current) {
  if (scope == 0) closing_clients_.insert(client);
  refuse_publishes(client, scope, stopped_waiting(), current);
}

Refusal BlockedClients::refusal_to_wait(const Task& task) const {
  return task.must_not_wait || closing_clients_.contains(task.submission.client) ? stopped_waiting()
                                                                                 : Refusal();
}

void BlockedClients::refuse_publishes(ClientId client, ScopeId scope, const Error& error,
                                      Lane& current) {
  const auto found = waits_.find(client);
  if (found == waits_.end()) return;
  Wait& wait = found->second;
  if (scope == 0 && wait.cause == Cause::kOutput) end_wait(client, wait, current);
  // Publishes that wait for anything else soon go on, and are refused then only if there is no
  // room.
  if (wait.cause != Cause::kStoreIsFull) {
    for (Task& task : wait.tasks) {
      task.must_not_wait |= scope != 0 && scope_of(task.submission.command) == scope;
    }
    return;
  }

  const auto is_refused = [&](const Task& task) {
    const auto* batch = std::get_if<Publish>(&task.submission.command);
    return batch != nullptr && !task.progress.awaits_remote_copies &&
           (scope == 0 || batch->scope == scope);
  };
  if (is_refused(wait.tasks.front())) end_wait(client, wait, current);
  for (Task& task : std::exchange(wait.tasks, {})) {
    if (!is_refused(task)) {
      wait.tasks.push_back(std::move(task));
      continue;
    }
    if (task.submission.command_id != 0) {
      current.events.push_back({client, task.make_answer(error)});
    }
    lanes_[current].refused_tasks.push_back(std::move(task));
  }
  if (wait.tasks.empty()) waits_.erase(found);
}

void BlockedClients::committed(const Lane& current) {
  for (const ClientId client : std::exchange(lanes_[current].new_waits, {})) {
    const auto wait = waits_.find(client);
    if (wait == waits_.end()) continue;
    mark_committed(wait->second.tasks.front());
  }
  for (const ClientId client : std::exchange(lanes_[current].joined_waits, {})) {
    for_each_task_of(client, mark_committed);
  }
  lanes_[current].refused_tasks.clear();
}

void BlockedClients::roll_back(const Error& error) {
  for (const ClientId client : std::exchange(lanes_.durable.new_waits, {})) {
    const auto wait = waits_.find(client);
    if (wait == waits_.end()) continue;
    if (refuse_if_undone(wait->second.tasks.front(), error))
      end_wait(client, wait->second, durable_lane_);
  }
  for (const ClientId client : std::exchange(lanes_.durable.joined_waits, {})) {
    for_each_task_of(client, [&](Task& task) { refuse_if_undone(task, error); });
  }
  lanes_.durable.refused_tasks.clear();
}

void BlockedClients::shift_timers(Duration step) {
  for (auto& [client, wait] : waits_) {
    wait.since += step;
    if (wait.retry_overtakers_at) *wait.retry_overtakers_at += step;
  }
  check_soon(memory_);
  check_soon(durable_lane_);
}

}  // namespace holler::engine
