#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <variant>

#include "client/src/receive/subscription_state.h"

namespace holler::detail {

// Runs the application's callbacks for messages, events and errors, one at a time and in order, on
// the thread that calls run(). It uses its owner's mutex, so that a delivery takes only one lock,
// and never holds it during a callback.
class CallbackQueue {
 public:
  struct Delivery {
    std::shared_ptr<SubscriptionState> state;
    BatchCursor cursor;
  };
  // Called with the lock held when a delivery leaves the queue, whether it was handled or not.
  using OnDone = std::function<void(const Delivery&, bool handled)>;

  // `progress` is notified after each task.
  CallbackQueue(const Options& options, std::mutex& mutex, std::condition_variable& progress,
                OnDone on_done);

  // Returns after the kClosed event.
  void run();
  void post(Event event);
  void post(const Error& error);
  // Call after push(): once for all the deliveries of a read.
  void wake() { has_tasks_.notify_one(); }
  // Waits until run() has returned, unless called from a callback.
  void wait_until_finished();
  // If called from a callback, on_event and on_error are not called again.
  void mute_if_in_callback();

  // For the rest, the caller holds the lock.

  void push(Delivery delivery) { tasks_.emplace_back(std::move(delivery)); }
  void push(const Error& error);
  void discard_deliveries(const std::function<bool(const SubscriptionState&)>& matches);
  // Whether any is queued or running.
  bool has_deliveries() const;
  bool is_running(const SubscriptionState& state) const { return running_ == &state; }
  bool in_callback() const { return std::this_thread::get_id() == thread_; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Task = std::variant<Delivery, Event, Error>;

  void run(Lock& lock, Delivery& delivery);
  void run(Lock& lock, const Event& event);
  void run(Lock& lock, const Error& error);
  void report_exception() const;
  void call_on_error(const Error& error) const;

  // Only the callback thread uses these.
  std::function<void(const Event&)> on_event_;
  std::function<void(const Error&)> on_error_;
  bool muted_ = false;

  std::mutex& mutex_;
  std::condition_variable& progress_;
  const OnDone on_done_;
  std::condition_variable has_tasks_;
  std::deque<Task> tasks_;
  std::size_t waiting_errors_ = 0;
  std::size_t omitted_errors_ = 0;
  std::thread::id thread_;
  const SubscriptionState* running_ = nullptr;
  bool finished_ = false;
};

}  // namespace holler::detail
