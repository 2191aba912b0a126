#include "broker/engine/engine_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace holler::engine {
namespace {

// A smaller difference between the clocks may be only the time between reading them.
constexpr Duration kSmallestClockStep{20};
// A wait shows in the figures for this long after it ends, so that monitoring does not miss it.
constexpr std::chrono::seconds kWaitIsRecentFor{30};

Duration steady_time() {
  return std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

Duration wall_time() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace

EngineRunner::EngineRunner(Engine::Setup setup, std::size_t shards, std::function<void()> wake)
    : wake_(std::move(wake)),
      warn_(setup.warn),
      batches_(shards),
      clock_offset_(wall_time() - steady_time()),
      engine_(complete(std::move(setup)), now()) {
  {
    // The stored patterns must be out before the first publish is read.
    const std::scoped_lock lock(engine_mutex_);
    run_durable_group();
  }
  for (std::size_t index = 0; index < threads_.size(); ++index) {
    threads_[index] = std::jthread([this, index] { run(index); });
  }
}

EngineRunner::~EngineRunner() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  next_step_ = Clock::time_point::min();
  has_work_.notify_all();
}

Engine::Setup EngineRunner::complete(Engine::Setup setup) {
  setup.lock = this;
  setup.wake = [this] {
    const std::scoped_lock lock(mutex_);
    has_shared_changes_ = true;
    request_step(Clock::time_point::min());
  };
  setup.is_transport_full = [this] {
    const std::scoped_lock lock(transport_mutex_);
    return transport_ != nullptr && transport_->is_congested();
  };
  for (auto* measure : {&setup.output_room, &setup.small_output_room}) {
    if (!*measure) continue;
    *measure = [this, of_shards = std::move(*measure)] {
      // In this order, events that a shard reads meanwhile are counted twice rather than not at
      // all.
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

// Wall time, because it is stored. It jumps only in follow_wall_clock().
Time EngineRunner::now() const { return Time(steady_time() + clock_offset_); }

EngineRunner::Clock::time_point EngineRunner::on_steady_clock(Time time) const {
  return Clock::time_point(std::min(time, now() + std::chrono::hours(1)).time_since_epoch() -
                           clock_offset_);
}

// The two clocks run at one speed, and part only when the wall clock is set or the machine sleeps.
void EngineRunner::follow_wall_clock() {
  const Duration before = steady_time();
  const Duration wall = wall_time();
  const Duration after = steady_time();
  const Duration step = wall - after - clock_offset_;
  if (std::chrono::abs(step) < kSmallestClockStep + (after - before)) return;
  clock_offset_ += step;
  engine_.shift_clock(step);
}

void EngineRunner::submit(std::vector<Submission>& submissions) {
  const std::scoped_lock lock(mutex_);
  if (submissions_.empty()) {
    submissions_.swap(submissions);
  } else {
    std::ranges::move(submissions, std::back_inserter(submissions_));
    submissions.clear();
  }
  request_step(Clock::time_point::min());
}

void EngineRunner::reload_rights() {
  const std::scoped_lock lock(mutex_);
  has_new_rights_ = true;
  request_step(Clock::time_point::min());
}

void EngineRunner::set_transport(PeerTransport* transport) {
  const std::scoped_lock lock(transport_mutex_);
  transport_ = transport;
}

void EngineRunner::receive(std::vector<PeerEvent>& events) {
  const std::scoped_lock lock(mutex_);
  std::ranges::move(events, std::back_inserter(peer_events_));
  events.clear();
  request_step(Clock::time_point::min());
}

bool EngineRunner::await_cluster(Duration limit) {
  std::unique_lock lock(mutex_);
  return has_new_status_.wait_for(lock, limit, [this] { return status_.knows_cluster; });
}

bool EngineRunner::hand_over(Duration limit) {
  std::unique_lock lock(mutex_);
  wants_handover_ = true;
  request_step(Clock::time_point::min());
  return has_new_status_.wait_for(lock, kWaitForHeldJobs + limit,
                                  [this] { return status_.has_handed_over; });
}

void EngineRunner::request_step(Clock::time_point time) {
  if (time >= next_step_) return;
  next_step_ = time;
  // For a thread that is awake, sleeps_until_ is the minimum. It will see the request soon, unless
  // it is in a durable group.
  const auto [earlier, later] = std::minmax(sleeps_until_[0], sleeps_until_[1]);
  if (time < (durable_group_began_ ? later : earlier)) has_work_.notify_one();
}

EngineRunner::EventBatches EngineRunner::take_batches(std::size_t shard, std::size_t count) {
  const std::scoped_lock lock(mutex_);
  EventBatches& waiting = batches_[shard];
  const auto end = waiting.begin() + static_cast<std::ptrdiff_t>(count);
  EventBatches taken(std::make_move_iterator(waiting.begin()), std::make_move_iterator(end));
  waiting.erase(waiting.begin(), end);
  return taken;
}

EngineRunner::Status EngineRunner::status() const {
  const std::scoped_lock lock(mutex_);
  const Clock::time_point time = Clock::now();
  Clock::duration wait = time - durable_group_began_.value_or(time);
  if (time < recent_wait_ended_ + kWaitIsRecentFor) wait = std::max(wait, recent_wait_);
  return {status_, std::chrono::floor<Duration>(wait)};
}

core::Histogram EngineRunner::commit_times() const {
  const std::scoped_lock lock(mutex_);
  return commit_times_;
}

void EngineRunner::release() {
  // The store is also called while the engine is constructed, when no thread has the lock.
  if (!is_in_durable_group_) return;
  if (const Time due = engine_.next_memory_run(); due < memory_run_requested_) {
    memory_run_requested_ = due;
    const std::scoped_lock lock(mutex_);
    request_step(on_steady_clock(due));
  }
  engine_mutex_.unlock();
}

void EngineRunner::acquire() {
  if (!is_in_durable_group_ || engine_mutex_.try_lock()) return;
  is_durable_lane_resuming_ = true;
  engine_mutex_.lock();
  is_durable_lane_resuming_ = false;
  is_durable_lane_resuming_.notify_all();
}

void EngineRunner::run(std::size_t thread) {
  while (wait_for_work(thread)) {
    // A mutex is not fair, and a busy memory lane must not starve the durable one.
    is_durable_lane_resuming_.wait(true);
    const std::scoped_lock lock(engine_mutex_);
    step();
  }
}

bool EngineRunner::wait_for_work(std::size_t thread) {
  std::unique_lock lock(mutex_);
  while (Clock::now() < next_step_) {
    if (is_stopping_) return false;
    sleeps_until_[thread] = std::min(next_step_, Clock::now() + std::chrono::hours(1));
    has_work_.wait_until(lock, sleeps_until_[thread]);
    sleeps_until_[thread] = Clock::time_point::min();
  }
  next_step_ = Clock::time_point::max();
  return true;
}

void EngineRunner::step() {
  std::unique_lock lock(mutex_);
  std::vector<Submission> submissions = std::exchange(submissions_, {});
  std::vector<PeerEvent> peer_events = std::exchange(peer_events_, {});
  const bool has_new_rights = std::exchange(has_new_rights_, false);
  const bool wants_handover = std::exchange(wants_handover_, false);
  const bool has_shared_changes =
      !is_in_durable_group_ && std::exchange(has_shared_changes_, false);
  const bool is_stopping = is_stopping_;
  lock.unlock();

  if (!is_in_durable_group_) follow_wall_clock();
  for (Submission& submission : submissions) engine_.submit(std::move(submission));
  for (PeerEvent& event : peer_events) engine_.receive(std::move(event));
  if (has_new_rights) engine_.reload_rights();
  if (wants_handover) engine_.begin_handover();
  if (engine_.next_memory_run() <= now()) publish(engine_.run_memory(now()));
  if (!is_in_durable_group_ && (has_shared_changes || engine_.next_durable_run() <= now())) {
    run_durable_group();
  }

  // If the other thread is in a durable group, it will ask for the next step of that lane itself.
  Time due = memory_run_requested_ = engine_.next_memory_run();
  if (!is_in_durable_group_) due = std::min(due, engine_.next_durable_run());
  lock.lock();
  const bool has_work =
      !is_in_durable_group_ && (has_shared_changes_ || (is_stopping && engine_.has_commands()));
  if (has_work) {
    next_step_ = Clock::time_point::min();
  } else if (!is_stopping) {
    next_step_ = std::min(next_step_, on_steady_clock(due));
  }
}

void EngineRunner::run_durable_group() {
  const Clock::time_point began = Clock::now();
  const std::uint64_t commits = engine_.status().commits;
  {
    const std::scoped_lock lock(mutex_);
    durable_group_began_ = began;
    // This thread may not be back in time for a step that is due already.
    request_step(std::exchange(next_step_, Clock::time_point::max()));
  }
  is_in_durable_group_ = true;
  memory_run_requested_ = Time::max();
  Engine::Output output = engine_.run_durable(now());
  is_in_durable_group_ = false;

  const Clock::time_point ended = Clock::now();
  const Clock::duration taken = ended - began;
  {
    const std::scoped_lock lock(mutex_);
    durable_group_began_.reset();
    if (engine_.status().commits != commits) {
      commit_times_.observe(std::chrono::duration<double>(taken).count());
    }
    if (taken >= recent_wait_ || ended >= recent_wait_ended_ + kWaitIsRecentFor) {
      recent_wait_ = taken;
      recent_wait_ended_ = ended;
    }
  }
  publish(std::move(output));
  if (taken >= kSlow && ended >= next_slow_warning_) {
    next_slow_warning_ = ended + std::chrono::minutes(1);
    warn_(fmt::format("storage is slow: one commit took {:.1f}s",
                      std::chrono::duration<double>(taken).count()));
  }
}

// A peer is told that its declaration is in effect only when the shards can know of it. And a
// broker stops only once its last packets are with the transport.
void EngineRunner::publish(Engine::Output output) {
  if (!output.events.empty()) publish_events(std::move(output.events), output.bytes);
  if (!output.packets.empty()) {
    const std::scoped_lock lock(transport_mutex_);
    if (transport_ != nullptr) transport_->send(std::move(output.packets));
  }
  const std::scoped_lock lock(mutex_);
  status_ = engine_.status();
  has_new_status_.notify_all();
}

void EngineRunner::publish_events(Events events, std::size_t bytes) {
  unread_bytes_ += bytes;
  const std::shared_ptr<const Events> shared(
      std::make_unique<const Events>(std::move(events)).release(),
      [this, bytes](const Events* read) {
        std::default_delete<const Events>()(read);
        unread_bytes_ -= bytes;
      });
  {
    const std::scoped_lock lock(mutex_);
    status_ = engine_.status();
    for (EventBatches& batches : batches_) batches.push_back(shared);
    ++batch_count_;
  }
  wake_();
}

}  // namespace holler::engine
