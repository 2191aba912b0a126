#pragma once

#include <chrono>
#include <memory>
#include <type_traits>
#include <utility>

#include "holler/message.h"

namespace holler {

namespace detail {
class FutureState;
bool wait_for(FutureState& state, std::chrono::milliseconds timeout);
void wait_for_success(FutureState& state);
Message reply_of(FutureState& state);
}  // namespace detail

// The broker's answer, once it comes. It is set exactly once, and not by the callback thread,
// so a callback may wait for it. Copies share the answer, any thread may use them, and they may
// outlive the client. Dropping one neither waits nor cancels.
template <class T>
class [[nodiscard]] Future {
 public:
  explicit Future(std::shared_ptr<detail::FutureState> state) : state_(std::move(state)) {}

  // Waits, and returns the answer or throws Error. It may be called again.
  T get() const {
    detail::wait_for_success(*state_);
    if constexpr (!std::is_void_v<T>) return detail::reply_of(*state_);
  }

  // True as soon as get() would not wait.
  [[nodiscard]] bool wait_for(std::chrono::milliseconds timeout) const {
    return detail::wait_for(*state_, timeout);
  }

 private:
  std::shared_ptr<detail::FutureState> state_;
};

}  // namespace holler
