#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <string>

#include "client/src/deadline.h"

struct event;
struct event_base;

namespace holler::detail {

// Owns an object of a C library, together with the function that frees it.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The `unreachable` error for a failed system call.
Error system_failure(int number);

// Lets any thread wake a Loop. libevent's own way needs locking set up for the whole process, which
// is for the application to decide.
class Doorbell {
 public:
  Doorbell();
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;
  ~Doorbell();

  // Makes a system call only if the last ring has been answered.
  void ring();

 private:
  friend class Loop;
  void answer();

  std::array<int, 2> pipe_{};
  std::atomic<bool> ringing_ = false;
};

// An event loop that one thread turns step by step, so that the code around it reads in order.
class Loop {
 public:
  explicit Loop(std::shared_ptr<Doorbell> doorbell);

  // Returns after a socket event, a ring, or the deadline. Throws `closed` once stopped.
  void wait(Deadline deadline);
  // For any thread.
  void stop();
  bool is_stopped() const { return stopped_; }

  event_base* base() const { return base_.get(); }
  const std::shared_ptr<Doorbell>& doorbell() const { return doorbell_; }

 private:
  std::shared_ptr<Doorbell> doorbell_;
  Owned<event_base> base_;
  Owned<event> ring_;
  Owned<event> timer_;
  std::atomic<bool> stopped_ = false;
};

// What calls fail with after close().
Error closed_error();

}  // namespace holler::detail
