#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "broker/engine/engine.h"
#include "broker/session/histogram.h"

namespace holler::server {

// The thread that runs the queue engine, and so the only one that waits for a disk. Commands that
// arrive during one commit make up the next.
class StorageThread {
 public:
  using News = std::vector<std::shared_ptr<const engine::Events>>;

  // `wake` is called on the keeper's thread when there is news for the shards.
  StorageThread(engine::Engine::Setup setup, std::size_t shards, std::function<void()> wake);

  // Empties `commands`. Destroying the keeper runs those that are left.
  void submit(std::vector<engine::Command>& commands);

  // Called once Setup::find_user gives the new users. They apply to all that is submitted later.
  void reload_rights();

  // All shards get news at the same instant, so none can confirm what another cannot know.
  std::uint64_t editions() const { return editions_; }
  // The oldest editions that the shard has not had.
  News take_news(std::size_t shard, std::size_t count);
  engine::Engine::Status status() const;
  // Of the groups that wrote to the disk, from their first command to the end of the sync.
  session::Histogram commit_times() const;

 private:
  core::Time now() const;
  void follow_clock();
  engine::Engine::Setup complete(engine::Engine::Setup setup);
  void run(const std::stop_token& stop);
  bool run_group();

  core::Duration clock_offset_;  // Of the wall clock from the steady one, as the engine knows it.
  const std::function<void()> wake_;
  // The output in news that some shard has not had, and that so is in no client's backlog yet.
  std::atomic<std::size_t> unread_bytes_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::vector<engine::Command> commands_;
  std::vector<News> news_;
  engine::Engine::Status status_;
  session::Histogram commit_times_;
  std::atomic<std::uint64_t> editions_ = 0;
  bool has_new_rights_ = false;
  bool nudged_ = false;    // By another broker.
  engine::Engine engine_;  // After all that a nudge touches.
  std::jthread thread_;
};

}  // namespace holler::server
