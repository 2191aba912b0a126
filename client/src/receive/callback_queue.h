#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <variant>

#include "client/src/receive/subscription_state.h"

namespace holler::detail {

// Runs the application's callbacks for messages, events, errors and futures, one at a time and in
// order, on the thread that calls run() or through the application's executor. It uses its owner's
// mutex, so that a delivery takes only one lock, and never holds it during a callback.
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

  // Returns after the kClosed event, or once that is sure to be run. With an executor, `self` must
  // point to this object.
  void run(const std::weak_ptr<CallbackQueue>& self = {});
  void post(Event event);
  void post(const Error& error);
  // These two are false, and take nothing, once the last task has run.
  bool post(FutureState& complete, FutureState::Continuations& continuations);
  bool post_when_complete(const std::shared_ptr<FutureState>& future,
                          std::function<void()>& continuation);
  // Call after push(): once for all the deliveries of a read.
  void wake();
  // Waits until the last task has run, unless called from a callback.
  void wait_until_finished();
  // If called from a callback, on_event and on_error are not called again.
  void mute_if_in_callback();

  // For the rest, the caller holds the lock.

  void push(Delivery delivery) { tasks_.emplace_back(std::move(delivery)); }
  void push(const Error& error);
  void push(FutureState& complete, FutureState::Continuations continuations);
  void discard_deliveries(const std::function<bool(const Delivery&)>& matches);
  // For closing. It runs the tasks itself rather than wait for an executor, which may be this
  // thread, or have stopped. False at the deadline.
  bool wait_until(std::unique_lock<std::mutex>& lock, Deadline deadline,
                  const std::function<bool()>& is_done);
  // Whether any is queued or running.
  bool has_deliveries() const;
  bool is_running(const SubscriptionState& state) const { return running_ == &state; }
  bool in_callback() const { return std::this_thread::get_id() == thread_; }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Continuation = std::function<void()>;
  using Task = std::variant<Delivery, Event, Error, Continuation>;

  void push_task(Task task);
  void wait_for_work(Lock& lock);
  void expire_futures();
  // Runs up to `count` tasks, or all of them once the client has closed.
  void run_tasks(Lock& lock, std::size_t count);
  void run_for_executor();
  void run(Lock& lock, Delivery& delivery);
  void run(Lock& lock, const Event& event);
  void run(Lock& lock, const Error& error);
  void run(Lock& lock, Continuation& continuation);
  bool is_busy() const { return thread_ != std::thread::id(); }
  void report_exception() const;
  void call_on_error(const Error& error) const;

  // Only the thread that runs a task uses these.
  std::function<void(const Event&)> on_event_;
  std::function<void(const Error&)> on_error_;
  bool muted_ = false;

  decltype(Options::executor) executor_;  // Only run() uses it.
  const bool has_executor_;

  std::mutex& mutex_;
  std::condition_variable& progress_;
  const OnDone on_done_;
  std::condition_variable has_tasks_;
  std::deque<Task> tasks_;
  std::size_t waiting_errors_ = 0;
  std::size_t omitted_errors_ = 0;
  // The futures that have a timeout and continuations. Nobody else may be waiting for them.
  std::map<std::pair<Deadline, FutureState*>, std::shared_ptr<FutureState>> timeouts_;
  std::thread::id thread_;  // The one that is running tasks, if any.
  const SubscriptionState* running_ = nullptr;
  bool is_with_executor_ = false;  // It has yet to call the function that it was given.
  bool has_closed_ = false;        // The kClosed event has been posted.
  bool finished_ = false;
};

}  // namespace holler::detail
