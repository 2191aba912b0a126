#pragma once

#include <functional>

#include "broker/core/text/units.h"
#include "broker/net/handles.h"

namespace holler::net {

class Loop;

// A callback on a loop. Destroying it cancels it, which the callback itself may do.
class Event {
 public:
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

 protected:
  Event(Loop& loop, int source, short what, std::function<void()> callback);
  ~Event() = default;
  event* handle() const { return event_.get(); }

 private:
  std::function<void()> callback_;
  Handle<event> event_;
};

class Timer : public Event {
 public:
  Timer(Loop& loop, std::function<void()> callback);

  // Fires once, `delay` from now.
  void start(core::Duration delay);
  // The same, unless it is already running.
  void start_if_idle(core::Duration delay) {
    if (!running()) start(delay);
  }
  void stop();
  bool running() const;
};

class SignalWatch : public Event {
 public:
  SignalWatch(Loop& loop, int signal, std::function<void()> callback);
};

// Calls back for as long as the descriptor has input, or its input has ended.
class ReadWatch : public Event {
 public:
  ReadWatch(Loop& loop, int descriptor, std::function<void()> callback);
};

// Lets any thread end a loop's wait.
class Waker {
 public:
  explicit Waker(Loop& loop);
  void wake() const;

 private:
  struct Pipe {
    Descriptor in;
    Descriptor out;
  };
  static Pipe make_pipe();

  Pipe pipe_;
  ReadWatch watch_;
};

}  // namespace holler::net
