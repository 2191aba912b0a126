#include "client/src/net/event_loop.h"

#include <event2/event.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "client/common/platform.h"
#include "client/src/errors.h"

namespace holler::detail {
namespace {

template <class T>
Owned<T> own(T* object, void (*free)(T*)) {
  if (object == nullptr) throw system_failure(errno);
  return {object, free};
}

Owned<event_base> make_base() {
  const auto config = own(event_config_new(), event_config_free);
  // Without IGNORE_ENV, a variable can make libevent print.
  event_config_set_flag(config.get(), EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
  return own(event_base_new_with_config(config.get()), event_base_free);
}

}  // namespace

Waker::Waker() {
  if (platform::open_pipe(pipe_, platform::Blocking::kNo) != 0) throw system_failure(errno);
}

Waker::~Waker() {
  for (const int end : pipe_) ::close(end);
}

void Waker::wake() {
  if (!pending_.exchange(true) && ::write(pipe_[1], "", 1) != 1) pending_ = false;
}

// The flag is cleared before the I/O thread looks for work, so no wake-up is lost.
void Waker::reset() {
  char byte = 0;
  if (::read(pipe_[0], &byte, 1) == 1) pending_ = false;
}

EventLoop::EventLoop(std::shared_ptr<Waker> waker)
    : waker_(std::move(waker)),
      base_(make_base()),
      wake_event_(
          own(event_new(
                  base(), waker_->descriptor(), EV_READ | EV_PERSIST,
                  [](int, short, void* self) { static_cast<Waker*>(self)->reset(); }, waker_.get()),
              event_free)),
      timer_(own(event_new(base(), -1, 0, [](int, short, void*) {}, nullptr), event_free)) {
  if (event_add(wake_event_.get(), nullptr) != 0) throw system_failure(errno);
}

void EventLoop::wait(Deadline deadline) {
  if (background_) deadline = std::min(deadline, background_due_);
  if (!stopped_) {
    const auto left =
        std::max(std::chrono::ceil<Duration>(deadline - Clock::now()), Duration::zero());
    const timeval timeout{left.count() / 1000, left.count() % 1000 * 1000};
    event_add(timer_.get(), &timeout);
    event_base_loop(base(), EVLOOP_ONCE);
  }
  if (stopped_) throw closed_error();
  if (background_) background_due_ = background_();
}

void EventLoop::set_background(std::function<Deadline()> work) {
  background_ = std::move(work);
  background_due_ = Clock::now();
}

void EventLoop::stop() {
  stopped_ = true;
  waker_->wake();
}

}  // namespace holler::detail
