#include "client/src/loop.h"

#include <event2/event.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "client/common/platform.h"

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

Error system_failure(int number) {
  return {Error::kUnreachable, std::generic_category().message(number)};
}

Error closed_error() { return {Error::kClosed, "the client was closed"}; }

Doorbell::Doorbell() {
  if (platform::open_pipe(pipe_, platform::Blocking::kNo) != 0) throw system_failure(errno);
}

Doorbell::~Doorbell() {
  for (const int end : pipe_) ::close(end);
}

void Doorbell::ring() {
  if (!ringing_.exchange(true) && ::write(pipe_[1], "", 1) != 1) ringing_ = false;
}

// The flag falls before the loop's thread looks for work, so no work goes unnoticed.
void Doorbell::answer() {
  char byte = 0;
  if (::read(pipe_[0], &byte, 1) == 1) ringing_ = false;
}

Loop::Loop(std::shared_ptr<Doorbell> doorbell)
    : doorbell_(std::move(doorbell)),
      base_(make_base()),
      ring_(own(event_new(
                    base(), doorbell_->pipe_[0], EV_READ | EV_PERSIST,
                    [](int, short, void* bell) { static_cast<Doorbell*>(bell)->answer(); },
                    doorbell_.get()),
                event_free)),
      timer_(own(event_new(base(), -1, 0, [](int, short, void*) {}, nullptr), event_free)) {
  if (event_add(ring_.get(), nullptr) != 0) throw system_failure(errno);
}

void Loop::wait(Deadline deadline) {
  if (!stopped_) {
    const auto left =
        std::max(std::chrono::ceil<Duration>(deadline - Clock::now()), Duration::zero());
    const timeval timeout{left.count() / 1000, left.count() % 1000 * 1000};
    event_add(timer_.get(), &timeout);
    event_base_loop(base(), EVLOOP_ONCE);
  }
  if (stopped_) throw closed_error();
}

void Loop::stop() {
  stopped_ = true;
  doorbell_->ring();
}

}  // namespace holler::detail
