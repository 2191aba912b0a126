#include "broker/server/storage_thread.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "broker/server/permissions.h"

namespace holler::server {
namespace {

// A smaller difference between the clocks may be only the time between reading them.
constexpr core::Duration kSmallestClockStep{20};

core::Duration steady_time() {
  return std::chrono::floor<core::Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

core::Duration wall_time() {
  return std::chrono::floor<core::Duration>(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace

StorageThread::StorageThread(engine::Engine::Setup setup, std::size_t shards,
                             std::function<void()> wake)
    : clock_offset_(wall_time() - steady_time()),
      wake_(std::move(wake)),
      news_(shards),
      engine_(complete(std::move(setup)), now()) {
  // The stored patterns must be out before the first publish is read.
  run_group();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

engine::Engine::Setup StorageThread::complete(engine::Engine::Setup setup) {
  setup.wake = [this] {
    const std::scoped_lock lock(mutex_);
    nudged_ = true;
    submitted_.notify_one();
  };
  setup.permit = permit_again;
  for (auto* measure : {&setup.output_room, &setup.small_output_room}) {
    if (!*measure) continue;
    *measure = [this, of_shards = std::move(*measure)] {
      // In this order, news that a shard reads meanwhile is counted twice rather than not at all.
      const std::size_t unread = unread_bytes_;
      const std::size_t room = of_shards();
      return room - std::min(room, unread);
    };
  }
  setup.are_backlogs_full = [this, most_unread = setup.memory_limit / 4,
                             are_full = std::move(setup.are_backlogs_full)] {
    return unread_bytes_ > most_unread || are_full();
  };
  return setup;
}

// Wall time, because it is stored. It jumps only in follow_clock().
core::Time StorageThread::now() const { return core::Time(steady_time() + clock_offset_); }

// The two clocks run at one speed, and part only when the wall clock is set or the machine sleeps.
void StorageThread::follow_clock() {
  const core::Duration before = steady_time();
  const core::Duration wall = wall_time();
  const core::Duration after = steady_time();
  const core::Duration step = wall - after - clock_offset_;
  if (std::chrono::abs(step) < kSmallestClockStep + (after - before)) return;
  clock_offset_ += step;
  engine_.shift_clock(step);
}

void StorageThread::submit(std::vector<engine::Command>& commands) {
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

void StorageThread::reload_rights() {
  const std::scoped_lock lock(mutex_);
  has_new_rights_ = nudged_ = true;
  submitted_.notify_one();
}

StorageThread::News StorageThread::take_news(std::size_t shard, std::size_t count) {
  const std::scoped_lock lock(mutex_);
  News& waiting = news_[shard];
  const auto end = waiting.begin() + static_cast<std::ptrdiff_t>(count);
  News taken(std::make_move_iterator(waiting.begin()), std::make_move_iterator(end));
  waiting.erase(waiting.begin(), end);
  return taken;
}

engine::Engine::Status StorageThread::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

session::Histogram StorageThread::commit_times() const {
  const std::scoped_lock lock(mutex_);
  return commit_times_;
}

void StorageThread::run(const std::stop_token& stop) {
  for (bool last = false; !last || engine_.has_commands();) {
    last = stop.stop_requested();
    std::vector<engine::Command> commands;
    bool has_new_rights = false;
    {
      std::unique_lock lock(mutex_);
      if (const auto idle = engine_.next_run() - now(); idle > core::Duration(0)) {
        submitted_.wait_for(lock, stop, idle, [this] { return nudged_ || !commands_.empty(); });
      }
      nudged_ = false;
      has_new_rights = std::exchange(has_new_rights_, false);
      commands.swap(commands_);
    }
    for (engine::Command& command : commands) engine_.submit(std::move(command));
    if (has_new_rights) engine_.reload_rights();
    if (run_group()) wake_();
  }
}

bool StorageThread::run_group() {
  const auto began = std::chrono::steady_clock::now();
  follow_clock();
  auto made = std::make_unique<const engine::Events>(engine_.run(now()));
  const std::size_t bytes = engine_.status().output_bytes;
  unread_bytes_ += bytes;
  const std::shared_ptr<const engine::Events> events(
      made.release(), [this, bytes](const engine::Events* read) {
        std::default_delete<const engine::Events>()(read);
        unread_bytes_ -= bytes;
      });
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  const std::scoped_lock lock(mutex_);
  if (engine_.status().commits != status_.commits) commit_times_.observe(taken.count());
  status_ = engine_.status();
  if (events->empty()) return false;
  for (News& news : news_) news.push_back(events);
  ++editions_;
  return true;
}

}  // namespace holler::server
