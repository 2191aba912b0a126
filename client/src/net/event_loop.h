#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>

#include "client/src/deadline.h"

struct event;
struct event_base;

namespace holler::detail {

// Owns an object of a C library, together with the function that frees it.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// A self-pipe with which any thread can wake an EventLoop. libevent's own mechanism needs locking
// enabled for the whole process, which is for the application to decide.
class Waker {
 public:
  Waker();
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  ~Waker();

  // Makes a system call only if no wake-up is pending.
  void wake();
  // For the loop, which calls reset() when the descriptor is readable.
  int descriptor() const { return pipe_[0]; }
  void reset();

 private:
  std::array<int, 2> pipe_{};
  std::atomic<bool> pending_ = false;
};

// A libevent loop that the I/O thread runs one iteration at a time, so that connecting and reading
// can be written as sequential code.
class EventLoop {
 public:
  explicit EventLoop(std::shared_ptr<Waker> waker);

  // Returns after a socket event, a wake-up, or the deadline. Throws `closed` once stopped.
  void wait(Deadline deadline);
  // Until it is replaced, `work` runs at the end of every wait(), and returns by when it must run
  // again. That keeps one connection served while sequential code opens another.
  void set_background(std::function<Deadline()> work);
  // For any thread.
  void stop();
  bool is_stopped() const { return stopped_; }

  event_base* base() const { return base_.get(); }
  const std::shared_ptr<Waker>& waker() const { return waker_; }

 private:
  std::shared_ptr<Waker> waker_;
  Owned<event_base> base_;
  Owned<event> wake_event_;
  Owned<event> timer_;
  std::function<Deadline()> background_;
  Deadline background_due_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace holler::detail
