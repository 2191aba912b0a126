#include "broker/engine/blocked_clients.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::engine {
namespace {

constexpr Duration kLookInterval{20};
constexpr Duration kWaitForHeadroom = std::chrono::seconds(1);

template <class... Orders>
bool is_any(const Order& order) {
  return (std::holds_alternative<Orders>(order) || ...);
}

ChannelId channel_of(const Order& order) {
  const auto channel = [](const auto& each) -> ChannelId {
    if constexpr (requires { each.channel; }) {
      return each.channel;
    } else if constexpr (requires { each.options; }) {
      return each.options.channel;
    } else {
      return 0;
    }
  };
  return std::visit(channel, order);
}

core::Error given_up() {
  return {core::ErrorCode::kLimit,
          "the client closed while this waited for room, so it was not stored"};
}

}  // namespace

Answer Task::take_answer(core::Refusal refusal) {
  Answer answer{command.ticket, std::move(refusal)};
  if (!progress) return answer;
  answer.count = progress->count;
  answer.committed = progress->committed;
  if (!progress->failures.empty()) {
    answer.results =
        std::make_shared<Results>(Results{.failures = std::exchange(progress->failures, {})});
  }
  return answer;
}

void undo(Answer& answer, const core::Error& error) {
  Answer undone{.ticket = answer.ticket,
                .refusal = error,
                .count = answer.committed,
                .survives_rollback = true};
  if (undone.count > 0) {
    undone.refusal->text = fmt::format("only the first {} were done: {}", undone.count, error.text);
  }
  if (undone.count > 0 && answer.results) {
    Results results = *answer.results;
    std::erase_if(results.failures,
                  [&](const PublishFailure& failure) { return failure.letter >= undone.count; });
    undone.results = std::make_shared<Results>(std::move(results));
  }
  answer = std::move(undone);
}

BlockedClients::BlockedClients(Events& events, OutputRoom& output, const Time& now,
                               std::size_t memory_limit)
    : events_(events),
      output_(output),
      now_(now),
      headroom_(std::min(core::kMiB, memory_limit / 8)) {}

BlockedClients::Wait& BlockedClients::start(Task& task, Cause cause) {
  const core::ClientId client = task.command.client;
  const bool needs_room = cause == Cause::kStoreIsFull || cause == Cause::kOutput;
  const Time look = needs_room ? now_ + kLookInterval : now_;
  next_look_ = waits_.empty() ? look : std::min(next_look_, look);
  if (task.place == 0) task.place = ++last_place_;
  Wait& wait = waits_[client] = {.cause = cause, .since = now_};
  wait.tasks.push_back(std::exchange(task, {}));
  begun_.push_back(client);
  return wait;
}

bool BlockedClients::join_as_overtaker(Task& task) {
  const core::ClientId client = task.command.client;
  if (!join(task)) return false;
  waits_.at(client).has_overtaker = true;
  return true;
}

void BlockedClients::await_next_group(Task& task) {
  if (!join_as_overtaker(task)) start(task, Cause::kNextGroup);
}

void BlockedClients::await_room(Task& task, Shortage shortage, std::string reason) {
  if (join_as_overtaker(task)) return;
  events_.push_back({task.command.client, Blocked{std::move(reason)}});
  start(task, Cause::kStoreIsFull).shortage = shortage;
}

void BlockedClients::await_output(Task& task) {
  if (!join_as_overtaker(task)) start(task, Cause::kOutput);
  wants_output_ = true;
}

void BlockedClients::await_others(Task& task, BufferedStore& shared) {
  Wait& wait = start(task, Cause::kOtherBrokers);
  wait.shared = &shared;
  wait.catalog_version = shared.sharing()->catalog_version();
}

bool BlockedClients::may_overtake(const Order& order, const Wait& wait) {
  // No outcome depends on the order of these.
  if (is_any<Restrict, Abandon, Drained, Paused, ContinueReplay>(order)) return true;
  // Every other wait ends without the client's help.
  if (wait.cause != Cause::kStoreIsFull) return false;
  if (is_any<Settle, SettleMany>(order)) return true;  // Settling is what makes room.

  // So is consuming. A session sends these only when its channel awaits nothing but confirms.
  if (is_any<DeclareQueue, DeclareExchange, Consume, SetPrefetch, Cancel>(order)) return true;
  // A message that waits must not lose its route, nor be missed by a condition.
  if (const auto* bind = std::get_if<Bind>(&order)) return !bind->remove;
  if (const auto* deletion = std::get_if<DeleteQueue>(&order)) {
    return !deletion->if_empty && !deletion->if_unused;
  }
  const auto* send = std::get_if<Send>(&order);
  const bool settles = send != nullptr && !send->settlements.empty();
  const ChannelId channel = channel_of(order);
  return (settles || is_any<Get, CloseChannel>(order)) &&
         std::ranges::none_of(wait.tasks, [&](const Task& task) {
           return channel_of(task.command.order) == channel;
         });
}

bool BlockedClients::join(Task& task) {
  const auto wait = waits_.find(task.command.client);
  if (wait == waits_.end()) return false;
  wait->second.tasks.push_back(std::exchange(task, {}));
  return true;
}

bool BlockedClients::hold_up(Task& task) {
  const Command& command = task.command;
  auto wait = waits_.find(command.client);
  if (wait == waits_.end()) return false;
  if (std::holds_alternative<Leave>(command.order)) {
    // What it sent before still runs, but nothing waits for room any more.
    closing_.insert(command.client);
    if (wait->second.cause == Cause::kOutput) release(command.client, wait->second);
    if (wait->second.cause == Cause::kStoreIsFull) {
      refuse_publishes(command.client, 0, {core::ErrorCode::kStorage, "the client left"});
    }
    wait = waits_.find(command.client);
  }
  if (wait == waits_.end() || may_overtake(command.order, wait->second)) return false;
  wait->second.tasks.push_back(std::exchange(task, {}));
  return true;
}

bool BlockedClients::can_go_on(const Wait& wait, bool has_output) const {
  if (wait.cause == Cause::kOutput) return has_output || output_.has_reserve();
  if (wait.cause == Cause::kOtherBrokers) {
    return !wait.shared->is_usable() || wait.shared->sharing()->all_know(wait.catalog_version);
  }
  if (wait.cause == Cause::kNextGroup || !wait.shortage.vault->is_usable()) return true;
  // With some room to spare, or it would be blocked and freed for every message.
  const std::size_t spare = now_ < wait.since + kWaitForHeadroom ? headroom_ : 0;
  return wait.shortage.vault->has_room(wait.shortage.bytes + spare);
}

void BlockedClients::resume(std::deque<Task>& tasks) {
  const bool has_output = wants_output_ && output_.ask(OutputRoom::Use::kAnswers);
  if (now_ < next_look() && !has_output) return;
  next_look_ = now_ + kLookInterval;
  wants_output_ = false;
  // The last to be put at the front is the one that has waited longest.
  std::vector<std::pair<std::uint64_t, core::ClientId>> ready;
  for (auto& [client, wait] : waits_) {
    if (can_go_on(wait, has_output)) {
      ready.emplace_back(wait.tasks.front().place, client);
    } else if (std::exchange(wait.has_overtaker, false)) {
      // Those that may not overtake come back in the same order.
      tasks.insert(tasks.begin(), std::make_move_iterator(wait.tasks.begin() + 1),
                   std::make_move_iterator(wait.tasks.end()));
      wait.tasks.resize(1);
    } else {
      wants_output_ |= wait.cause == Cause::kOutput;
    }
  }
  std::ranges::sort(ready, std::greater());
  for (const auto& [place, client] : ready) {
    Wait wait = std::move(waits_.extract(client).mapped());
    if (wait.cause == Cause::kStoreIsFull) events_.push_back({client, Blocked()});
    tasks.insert(tasks.begin(), std::make_move_iterator(wait.tasks.begin()),
                 std::make_move_iterator(wait.tasks.end()));
  }
}

void BlockedClients::release(core::ClientId client, Wait& wait) {
  if (std::exchange(wait.cause, Cause::kNextGroup) == Cause::kStoreIsFull) {
    events_.push_back({client, Blocked()});
  }
  look_now();
}

Time BlockedClients::next_look() const { return waits_.empty() ? Time::max() : next_look_; }

void BlockedClients::shift_timers(Duration step) {
  next_look_ += step;
  for (auto& [client, wait] : waits_) wait.since += step;
}

std::size_t BlockedClients::most_wanted_of(const BufferedStore& vault) const {
  std::size_t most = 0;
  for (const auto& [client, wait] : waits_) {
    if (wait.cause == Cause::kStoreIsFull && wait.shortage.vault == &vault) {
      most = std::max(most, wait.shortage.bytes);
    }
  }
  return most;
}

bool BlockedClients::holds_settlements_of(core::ClientId client) const {
  const auto wait = waits_.find(client);
  return wait != waits_.end() && wait->second.cause != Cause::kStoreIsFull;
}

bool BlockedClients::has_steps_left() const {
  return std::ranges::any_of(
      waits_, [](const auto& wait) { return wait.second.cause == Cause::kNextGroup; });
}

std::vector<std::pair<core::ClientId, std::string>> BlockedClients::users() const {
  std::vector<std::pair<core::ClientId, std::string>> all;
  all.reserve(waits_.size());
  for (const auto& [client, wait] : waits_) {
    all.emplace_back(client, name_of(wait.tasks.front().command.user));
  }
  return all;
}

void BlockedClients::restrict(core::ClientId client,
                              const std::shared_ptr<const core::User>& user) {
  const auto wait = waits_.find(client);
  if (wait == waits_.end()) return;
  for (Task& task : wait->second.tasks) {
    task.command.user = user;
    task.has_new_rights = true;
  }
}

void BlockedClients::abandon(core::ClientId client, const Abandon& order) {
  if (order.channel == 0) closing_.insert(client);
  refuse_publishes(client, order.channel, given_up());
}

core::Refusal BlockedClients::refusal_to_wait(core::ClientId client) const {
  return closing_.contains(client) ? given_up() : core::Refusal();
}

void BlockedClients::refuse_publishes(core::ClientId client, ChannelId channel,
                                      const core::Error& error) {
  const auto found = waits_.find(client);
  if (found == waits_.end()) return;
  Wait& wait = found->second;
  const auto is_refused = [&](const Task& task) {
    const Order& order = task.command.order;
    return channel == 0 ? is_any<Send, Publish>(order)
                        : is_any<Send, Publish, Barrier>(order) && channel_of(order) == channel;
  };
  if (is_refused(wait.tasks.front()) || (channel == 0 && wait.cause == Cause::kOutput)) {
    release(client, wait);
  }
  for (Task& task : std::exchange(wait.tasks, {})) {
    if (!is_refused(task)) {
      wait.tasks.push_back(std::move(task));
      continue;
    }
    Answer answer = task.take_answer(error);
    if (task.progress && task.progress->answer) answer = std::move(*task.progress->answer);
    if (is_any<Barrier>(task.command.order)) answer = {answer.ticket};
    if (answer.ticket != 0) events_.push_back({client, std::move(answer)});
    refused_.push_back(std::move(task));
  }
  if (wait.tasks.empty()) waits_.erase(found);
}

void BlockedClients::committed() {
  for (const core::ClientId client : std::exchange(begun_, {})) {
    const auto wait = waits_.find(client);
    if (wait == waits_.end()) continue;
    if (auto& progress = wait->second.tasks.front().progress) progress->committed = progress->count;
  }
  refused_.clear();
}

void BlockedClients::fail(const core::Error& error) {
  for (const core::ClientId client : std::exchange(begun_, {})) {
    const auto wait = waits_.find(client);
    if (wait == waits_.end()) continue;
    Task& task = wait->second.tasks.front();
    if (!task.progress) continue;
    Task::Progress& progress = *task.progress;
    if (!progress.answer && progress.count == progress.committed) continue;
    Answer answer = task.take_answer(std::nullopt);
    undo(answer, error);
    progress.answer = std::move(answer);
    release(client, wait->second);
  }
  refused_.clear();
}

}  // namespace holler::engine
