#include "broker/queue/waits.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::queue {
namespace {

constexpr Duration kLookInterval{20};
constexpr Duration kWaitForHeadroom = std::chrono::seconds(1);

}  // namespace

Waits::Waits(Events& events, const Time& now, std::size_t memory_limit)
    : events_(events), now_(now), headroom_(std::min(core::kMiB, memory_limit / 8)) {}

void Waits::start(Task task, std::optional<Shortage> shortage, std::string reason) {
  const core::ClientId client = task.command.client;
  const Time look = shortage ? now_ + kLookInterval : now_;
  next_look_ = waits_.empty() ? look : std::min(next_look_, look);
  Wait& wait = waits_[client] = {.shortage = shortage, .since = now_};
  wait.tasks.push_back(std::move(task));
  begun_.push_back(client);
  if (shortage) events_.push_back({client, Blocked{std::move(reason)}});
}

void Waits::await_others(Task task, Vault& shared) {
  const core::ClientId client = task.command.client;
  start(std::move(task), std::nullopt, "");
  Wait& wait = waits_.at(client);
  wait.shared = &shared;
  wait.catalog_version = shared.sharing()->catalog_version();
}

bool Waits::hold_up(Task& task) {
  const Command& command = task.command;
  const auto wait = waits_.find(command.client);
  // Settling is what makes room.
  if (wait == waits_.end() || command.ticket == 0 ||
      std::holds_alternative<Settle>(command.order) ||
      std::holds_alternative<SettleMany>(command.order) ||
      std::holds_alternative<Leave>(command.order)) {
    return false;
  }
  wait->second.tasks.push_back(std::move(task));
  return true;
}

// With some room to spare, or it would be blocked and freed for every message.
bool Waits::can_go_on(const Wait& wait) const {
  if (wait.shared != nullptr) {
    return !wait.shared->is_usable() || wait.shared->sharing()->all_know(wait.catalog_version);
  }
  if (!wait.shortage || !wait.shortage->vault->is_usable()) return true;
  const std::size_t spare = now_ < wait.since + kWaitForHeadroom ? headroom_ : 0;
  return wait.shortage->vault->has_room(wait.shortage->bytes + spare);
}

void Waits::resume(std::deque<Task>& tasks) {
  if (now_ < next_look()) return;
  next_look_ = now_ + kLookInterval;
  // The last to be put at the front is the one that has waited longest.
  std::vector<std::pair<Time, core::ClientId>> ready;
  for (const auto& [client, wait] : waits_) {
    if (can_go_on(wait)) ready.emplace_back(wait.since, client);
  }
  std::ranges::sort(ready, std::greater());
  for (const auto& [since, client] : ready) {
    Wait wait = std::move(waits_.extract(client).mapped());
    if (wait.shortage) events_.push_back({client, Blocked()});
    tasks.insert(tasks.begin(), std::make_move_iterator(wait.tasks.begin()),
                 std::make_move_iterator(wait.tasks.end()));
  }
}

Time Waits::next_look() const { return waits_.empty() ? Time::max() : next_look_; }

std::size_t Waits::most_wanted_of(const Vault& vault) const {
  std::size_t most = 0;
  for (const auto& [client, wait] : waits_) {
    if (wait.shortage && wait.shortage->vault == &vault)
      most = std::max(most, wait.shortage->bytes);
  }
  return most;
}

void Waits::leave(core::ClientId client) {
  auto entry = waits_.extract(client);
  if (entry.empty()) return;
  for (const Task& task : entry.mapped().tasks) {
    events_.push_back({client, Answer{task.command.ticket,
                                      core::Error{core::ErrorCode::kStorage, "the client left"}}});
  }
  left_.push_back(std::move(entry.mapped()));
}

void Waits::committed() {
  begun_.clear();
  left_.clear();
}

void Waits::fail(const core::Error& error) {
  for (const core::ClientId client : begun_) {
    const auto wait = waits_.find(client);
    if (wait == waits_.end()) continue;
    Task& task = wait->second.tasks.front();
    if (task.progress && task.progress->count > 0) task.command.order = Refused{error};
    if (task.progress && task.progress->answer) task.progress->answer->refusal = error;
  }
  committed();
}

}  // namespace holler::queue
