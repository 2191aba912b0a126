#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "broker/core/histogram.h"
#include "broker/engine/engine.h"

namespace holler::engine {

// Carries packets to the other brokers. It is called on the engine's threads, and must not block.
class PeerTransport {
 public:
  virtual void send(std::vector<PeerPacket> packets) = 0;
  virtual bool is_congested() const = 0;

 protected:
  ~PeerTransport() = default;
};

// Runs the engine, and passes its events to the shards. Any thread may call it.
//
// It has two threads, which share one lock. Usually one does all the work. While that one waits for
// the durable store it releases the lock, and the other runs the memory lane. Commands that arrive
// during one commit make up the next.
class EngineRunner final : private EngineLock {
 public:
  using EventBatches = std::vector<std::shared_ptr<const Events>>;

  // A commit that takes this long is reported as slow.
  static constexpr std::chrono::seconds kSlow{1};

  struct Status : Engine::Status {
    // How long the durable store has kept the current group waiting, or a recent one if that was
    // longer.
    Duration store_wait{0};
  };

  // `wake` is called on one of the threads when there are events for the shards.
  EngineRunner(Engine::Setup setup, std::size_t shards, std::function<void()> wake);
  // Runs the commands that are left.
  ~EngineRunner();

  // Empties `submissions`.
  void submit(std::vector<Submission>& submissions);
  // Called once Setup::find_user gives the new users. They apply to all that is submitted later.
  void reload_rights();

  // Null once the transport is gone.
  void set_transport(PeerTransport* transport);
  // Empties `events`.
  void receive(std::vector<PeerEvent>& events);
  // These two block, and return whether they have succeeded within the limit. That of a handover
  // does not count the wait for held jobs.
  bool await_cluster(Duration limit);
  bool hand_over(Duration limit);

  // How many batches of events there have been. All shards get each at the same instant, so none
  // can confirm what another cannot know.
  std::uint64_t batch_count() const { return batch_count_; }
  // The oldest that the shard has not had.
  EventBatches take_batches(std::size_t shard, std::size_t count);

  Status status() const;
  // Of the groups that wrote to the disk, from their first command to the end of the sync.
  core::Histogram commit_times() const;

 private:
  using Clock = std::chrono::steady_clock;

  void release() override;
  void acquire() override;

  Engine::Setup complete(Engine::Setup setup);
  Time now() const;
  Clock::time_point on_steady_clock(Time time) const;
  void follow_wall_clock();
  void run(std::size_t thread);
  // False once the thread is to end.
  bool wait_for_work(std::size_t thread);
  void step();
  void run_durable_group();
  void publish(Engine::Output output);
  void publish_events(Events events, std::size_t bytes);
  // Makes sure that a thread looks at the engine by then. `mutex_` must be held.
  void request_step(Clock::time_point time);

  const std::function<void()> wake_;
  const std::function<void(std::string_view)> warn_;
  // The output in events that some shard has not had, and that so is in no client's backlog yet.
  std::atomic<std::size_t> unread_bytes_ = 0;
  std::atomic<std::uint64_t> batch_count_ = 0;

  // Shards take only this lock, which is never held for long.
  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_new_status_;
  std::vector<Submission> submissions_;
  std::vector<PeerEvent> peer_events_;
  std::vector<EventBatches> batches_;  // For each shard.
  Clock::time_point next_step_;
  std::array<Clock::time_point, 2> sleeps_until_{Clock::time_point::min(),
                                                 Clock::time_point::min()};
  bool has_new_rights_ = false;
  bool wants_handover_ = false;
  bool has_shared_changes_ = false;
  bool is_stopping_ = false;
  Engine::Status status_;
  core::Histogram commit_times_;
  std::optional<Clock::time_point> durable_group_began_;
  Clock::duration recent_wait_{};
  Clock::time_point recent_wait_ended_;

  std::mutex transport_mutex_;
  PeerTransport* transport_ = nullptr;

  // It guards the rest.
  std::mutex engine_mutex_;
  std::atomic<bool> is_durable_lane_resuming_ = false;
  std::atomic<bool> is_in_durable_group_ = false;  // acquire() reads it without the lock.
  Time memory_run_requested_ = Time::max();        // In this group of the durable lane.
  Clock::time_point next_slow_warning_;
  Duration clock_offset_;  // Of the wall clock from the steady one, as the engine knows it.
  Engine engine_;
  std::array<std::jthread, 2> threads_;
};

}  // namespace holler::engine
