#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "client/src/deadline.h"

namespace holler::detail {

// What the jobs that one consumer has had from one connection share.
struct ConsumerLoad {
  std::atomic<std::size_t> unsettled = 0;
  std::atomic<Deadline> last_progress = Clock::now();  // One was started or renewed.
};

// The client's hold on one delivered job, as far as it can tell. Thread-safe.
class Lease {
 public:
  enum class Stage : std::uint8_t {
    kWaiting,  // The application has yet to get it.
    kRunning,
    kRunningRenewed,  // In a pool.
    kSettled,
  };

  // `length` is the queue's deadline, or 0 if it has none.
  Lease(Duration length, std::shared_ptr<ConsumerLoad> consumer)
      : length_(length > Duration::zero() ? std::min(length, kForever) : kForever),
        consumer_(std::move(consumer)) {
    ++consumer_->unsettled;
  }

  Duration length() const { return length_; }
  Deadline expiry() const { return expiry_; }
  bool is_lost(Deadline now) const { return now >= expiry(); }
  // A TOUCH is on its way. It comes too late for one that is lost.
  void extend(Deadline now) {
    Deadline old = expiry();
    while (now < old && !expiry_.compare_exchange_weak(old, std::max(old, now + length_))) {
    }
  }
  void lose() { expiry_ = Deadline(); }

  Stage stage() const { return stage_; }
  // Does nothing once it is settled.
  void set_stage(Stage stage) {
    Stage old = stage_;
    while (old != Stage::kSettled && !stage_.compare_exchange_weak(old, stage)) {
    }
    if (stage == Stage::kSettled && old != Stage::kSettled) --consumer_->unsettled;
  }

  // Call once, before it is settled. An ack can wait long behind a publish, and the job must not
  // expire meanwhile. `unsent_frame` expires when the ack leaves.
  void renew_until_sent(std::weak_ptr<void> unsent_frame) {
    unsent_frame_ = std::move(unsent_frame);
  }
  bool is_finished() const { return stage() == Stage::kSettled && unsent_frame_.expired(); }

  void note_progress(Deadline now) { consumer_->last_progress = now; }
  // Its consumer has shown no sign of work for longer than any one job may take.
  bool is_consumer_stuck(Deadline now) const {
    return now - consumer_->last_progress.load() > length_;
  }

 private:
  const Duration length_;
  const std::shared_ptr<ConsumerLoad> consumer_;
  std::atomic<Deadline> expiry_ = Clock::now() + length_;
  std::atomic<Stage> stage_ = Stage::kWaiting;
  std::weak_ptr<void> unsent_frame_;  // Read only once it is settled.
};

}  // namespace holler::detail
