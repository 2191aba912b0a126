#include "broker/net/events.h"

#include <event2/event.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "broker/net/loop.h"
#include "client/common/platform.h"

namespace holler::net {

Event::Event(Loop& loop, int source, short what, std::function<void()> callback)
    : callback_(std::move(callback)),
      event_(own(event_new(
          loop.base(), source, what,
          [](int, short, void* self) {
            // A copy, because the call may destroy the original.
            const std::function<void()> call = static_cast<Event*>(self)->callback_;
            call();
          },
          this))) {}

Timer::Timer(Loop& loop, std::function<void()> callback)
    : Event(loop, -1, 0, std::move(callback)) {}

void Timer::start(core::Duration delay) {
  const timeval time{delay.count() / 1000, static_cast<suseconds_t>(delay.count() % 1000 * 1000)};
  event_add(handle(), &time);
}

void Timer::stop() { event_del(handle()); }

bool Timer::running() const { return event_pending(handle(), EV_TIMEOUT, nullptr) != 0; }

SignalWatch::SignalWatch(Loop& loop, int signal, std::function<void()> callback)
    : Event(loop, signal, EV_SIGNAL | EV_PERSIST, std::move(callback)) {
  event_add(handle(), nullptr);
}

ReadWatch::ReadWatch(Loop& loop, int descriptor, std::function<void()> callback)
    : Event(loop, descriptor, EV_READ | EV_PERSIST, std::move(callback)) {
  event_add(handle(), nullptr);
}

Waker::Pipe Waker::make_pipe() {
  std::array<int, 2> ends{};
  if (platform::open_pipe(ends, platform::Blocking::kNo) != 0) {
    throw std::system_error(errno, std::generic_category(), "pipe");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Waker::Waker(Loop& loop)
    : pipe_(make_pipe()), watch_(loop, pipe_.in.get(), [this] {
        std::array<char, 256> bytes{};
        std::ignore = ::read(pipe_.in.get(), bytes.data(), bytes.size());
      }) {}

// If the pipe is full, the loop will wake anyway.
void Waker::wake() const { std::ignore = ::write(pipe_.out.get(), "", 1); }

}  // namespace holler::net
