#include "broker/runtime/keeper.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::runtime {

Keeper::Keeper(queue::Engine::Setup setup, std::size_t shards, std::function<void()> wake)
    : wake_(std::move(wake)), news_(shards), engine_(with_nudge(std::move(setup)), now()) {
  // The stored patterns must be out before the first publish is read.
  run_group();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

queue::Engine::Setup Keeper::with_nudge(queue::Engine::Setup setup) {
  setup.wake = [this] {
    const std::scoped_lock lock(mutex_);
    nudged_ = true;
    submitted_.notify_one();
  };
  return setup;
}

// Wall time, because it is stored, but one that never jumps while the broker runs.
queue::Time Keeper::now() const {
  return std::chrono::floor<queue::Duration>(wall_start_ +
                                             (std::chrono::steady_clock::now() - start_));
}

void Keeper::submit(std::vector<queue::Command>& commands) {
  {
    const std::scoped_lock lock(mutex_);
    if (commands_.empty()) {
      commands_.swap(commands);
    } else {
      std::ranges::move(commands, std::back_inserter(commands_));
    }
  }
  commands.clear();
  submitted_.notify_one();
}

Keeper::News Keeper::take_news(std::size_t shard, std::size_t count) {
  const std::scoped_lock lock(mutex_);
  News& waiting = news_[shard];
  const auto end = waiting.begin() + static_cast<std::ptrdiff_t>(count);
  News taken(std::make_move_iterator(waiting.begin()), std::make_move_iterator(end));
  waiting.erase(waiting.begin(), end);
  return taken;
}

queue::Engine::Status Keeper::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

Histogram Keeper::commit_times() const {
  const std::scoped_lock lock(mutex_);
  return commit_times_;
}

void Keeper::run(const std::stop_token& stop) {
  for (bool last = false; !last || engine_.has_commands();) {
    last = stop.stop_requested();
    std::vector<queue::Command> commands;
    {
      std::unique_lock lock(mutex_);
      if (const auto idle = engine_.next_run() - now(); idle > queue::Duration(0)) {
        submitted_.wait_for(lock, stop, idle, [this] { return nudged_ || !commands_.empty(); });
      }
      nudged_ = false;
      commands.swap(commands_);
    }
    for (queue::Command& command : commands) engine_.submit(std::move(command));
    if (run_group()) wake_();
  }
}

bool Keeper::run_group() {
  const auto began = std::chrono::steady_clock::now();
  const auto events = std::make_shared<const queue::Events>(engine_.run(now()));
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  const std::scoped_lock lock(mutex_);
  if (engine_.status().commits != status_.commits) commit_times_.observe(taken.count());
  status_ = engine_.status();
  if (events->empty()) return false;
  for (News& news : news_) news.push_back(events);
  ++editions_;
  return true;
}

}  // namespace holler::runtime
