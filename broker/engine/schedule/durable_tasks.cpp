#include "broker/engine/schedule/durable_tasks.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::engine {

bool DurableTasks::has_backlog(ClientId client) const {
  const auto found = clients_.find(client);
  return found != clients_.end() && !found->second.backlog.empty();
}

bool DurableTasks::has_backlog_before(std::uint64_t sequence) const {
  return std::ranges::any_of(clients_, [=](const auto& client) {
    return !client.second.backlog.empty() && client.second.backlog.front().sequence < sequence;
  });
}

void DurableTasks::push_back(Task& task) {
  ++clients_[owners_.emplace_back(task.submission.client)].tasks;
  tasks_.push_back(std::exchange(task, {}));
}

void DurableTasks::push_front(std::vector<Task> tasks) {
  for (; !tasks.empty(); tasks.pop_back()) {
    ++clients_[owners_.emplace_front(tasks.back().submission.client)].tasks;
    tasks_.push_front(std::move(tasks.back()));
  }
}

void DurableTasks::add_to_backlog(Task& task) {
  std::vector<Task>& backlog = clients_.at(task.submission.client).backlog;
  backlog.push_back(std::exchange(task, {}));
}

std::vector<Task> DurableTasks::finish(std::size_t count) {
  std::vector<Task> freed;
  for (; count > 0; --count, tasks_.pop_front(), owners_.pop_front()) {
    const auto client = clients_.find(owners_.front());
    if (--client->second.tasks > 0) continue;
    std::ranges::move(client->second.backlog, std::back_inserter(freed));
    clients_.erase(client);
  }
  return freed;
}

void DurableTasks::for_each_task(const std::function<void(Task&)>& visit) {
  std::ranges::for_each(tasks_, visit);
  for (auto& [id, client] : clients_) std::ranges::for_each(client.backlog, visit);
}

void DurableTasks::for_each_in_backlog(ClientId client, const std::function<void(Task&)>& visit) {
  if (const auto found = clients_.find(client); found != clients_.end())
    std::ranges::for_each(found->second.backlog, visit);
}

}  // namespace holler::engine
