#include "broker/engine/schedule/task_queues.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::engine {
namespace {

void prepend(std::deque<Task>& queue, std::vector<Task> tasks) {
  queue.insert(queue.begin(), std::make_move_iterator(tasks.begin()),
               std::make_move_iterator(tasks.end()));
}

}  // namespace

Task& TaskQueues::add(Submission submission, bool is_urgent) {
  Task task{std::move(submission), ++last_sequence_};
  if (const auto* update = std::get_if<UpdateRights>(&task.submission.command)) {
    NewRights& latest = new_rights_[task.submission.client];
    latest = {{update->user, task.submission.ns}, task.sequence, latest.unfinished_updates + 1};
  }
  std::deque<Task>& tasks = lanes_.memory.tasks;
  return is_urgent ? tasks.emplace_front(std::move(task)) : tasks.emplace_back(std::move(task));
}

void TaskQueues::clear() { *this = TaskQueues(*namespaces_); }

void TaskQueues::put_back(const Lane& lane, std::vector<Task> tasks) {
  if (lane.is_durable) {
    for (const Task& task : tasks) ++durable_clients_[task.submission.client].task_count;
  }
  prepend(lanes_[lane].tasks, std::move(tasks));
}

Task& TaskQueues::start_next(const Lane& lane) {
  Task& task = lanes_[lane].tasks[lanes_[lane].started++];
  apply_new_rights(task);
  return task;
}

void TaskQueues::end_group(const Lane& lane) {
  std::vector<Task> resumed;
  for (LaneTasks& queue = lanes_[lane]; queue.started > 0; --queue.started) {
    const ClientId client = queue.tasks.front().submission.client;
    queue.tasks.pop_front();
    if (!lane.is_durable || --durable_clients_.at(client).task_count > 0) continue;
    std::ranges::move(durable_clients_.at(client).deferred, std::back_inserter(resumed));
    durable_clients_.erase(client);
  }
  prepend(lanes_.memory.tasks, std::move(resumed));
}

void TaskQueues::for_each_task(const std::function<void(const Task&)>& visit) const {
  const auto& [in_memory, started] = lanes_.memory;
  std::for_each(in_memory.begin() + static_cast<std::ptrdiff_t>(started), in_memory.end(), visit);
  std::ranges::for_each(lanes_.durable.tasks, visit);
  for (const auto& [id, client] : durable_clients_) std::ranges::for_each(client.deferred, visit);
}

void TaskQueues::hand_to_durable_lane(Task& task) {
  ++durable_clients_[task.submission.client].task_count;
  lanes_.durable.tasks.push_back(task.take());
}

void TaskQueues::defer(Task& task) {
  durable_clients_.at(task.submission.client).deferred.push_back(task.take());
}

bool TaskQueues::has_deferred(ClientId client) const {
  const auto found = durable_clients_.find(client);
  return found != durable_clients_.end() && !found->second.deferred.empty();
}

bool TaskQueues::has_deferred_before(std::uint64_t sequence) const {
  return std::ranges::any_of(durable_clients_, [=](const auto& client) {
    return !client.second.deferred.empty() && client.second.deferred.front().sequence < sequence;
  });
}

void TaskQueues::apply_new_rights(Task& task) const {
  if (new_rights_.empty()) return;
  const auto found = new_rights_.find(task.submission.client);
  if (found == new_rights_.end() || task.sequence > found->second.sequence) return;
  const ClientRights& rights = found->second.rights;
  UserPtr& user = task.submission.user;
  if (!rights.only_in && user && user->is_from_token) return;  // A reload does not concern it.
  task.has_new_rights = true;
  task.is_shut_out = !rights.applies_in(namespaces_->at(task.submission.ns));
  user = task.is_shut_out ? user_without_rights(name_of(rights.user)) : rights.user;
}

std::optional<ClientRights> TaskQueues::new_rights_of(ClientId client) const {
  const auto found = new_rights_.find(client);
  return found == new_rights_.end() ? std::nullopt : std::optional(found->second.rights);
}

void TaskQueues::add_reloaded_rights(ClientId client, ClientRights rights) {
  add({client, 0, UpdateRights{rights.user}}, /*is_urgent=*/true);
  new_rights_.at(client).rights = std::move(rights);
}

void TaskQueues::finish_rights_update(ClientId client) {
  if (has_deferred(client)) {
    for (Task& task : durable_clients_.at(client).deferred) apply_new_rights(task);
  }
  if (--new_rights_.at(client).unfinished_updates == 0) new_rights_.erase(client);
}

void TaskQueues::retry_on_rollback(ClientId client, Command command, NamespaceIndex ns) {
  to_retry_on_rollback_.push_back({client, 0, std::move(command), nullptr, ns});
}

void TaskQueues::roll_back() {
  std::ranges::move(std::exchange(to_retry_on_rollback_, {}), std::back_inserter(retries_));
}

void TaskQueues::add_retries() {
  for (Submission& retry : std::exchange(retries_, {})) add(std::move(retry));
}

}  // namespace holler::engine
