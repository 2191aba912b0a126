#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <unordered_map>
#include <vector>

#include "broker/engine/schedule/task.h"

namespace holler::engine {

// The tasks that have been handed to the durable lane. A client is "busy" from then until that
// group has ended. To keep its commands in order, one that must run in the memory lane meanwhile
// goes into the client's backlog, and so do all that follow it.
class DurableTasks {
 public:
  // References to its items stay valid while more are added.
  std::deque<Task>& tasks() { return tasks_; }
  bool empty() const { return tasks_.empty(); }
  bool is_busy(ClientId client) const { return clients_.contains(client); }
  bool has_backlog(ClientId client) const;
  bool has_backlog_before(std::uint64_t sequence) const;

  // These take the tasks.
  void push_back(Task& task);
  void push_front(std::vector<Task> tasks);
  void add_to_backlog(Task& task);

  // Removes the first `count` tasks. Returns the backlogs of the clients that are no longer busy.
  std::vector<Task> finish(std::size_t count);

  void for_each_task(const std::function<void(Task&)>& visit);
  void for_each_in_backlog(ClientId client, const std::function<void(Task&)>& visit);

 private:
  struct Client {
    std::size_t tasks = 0;
    std::vector<Task> backlog;
  };

  std::deque<Task> tasks_;
  std::deque<ClientId> owners_;  // Of `tasks_`, which are left empty when they move elsewhere.
  std::unordered_map<ClientId, Client> clients_;
};

}  // namespace holler::engine
