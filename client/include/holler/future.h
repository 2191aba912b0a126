#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "holler/message.h"

namespace holler {

// Where a message was stored.
struct PublishOutcome {
  std::uint64_t queues = 0;
  std::uint64_t seq = 0;   // 0 if history does not keep it.
  bool duplicate = false;  // It repeats an id, and was not stored again.

  bool operator==(const PublishOutcome&) const = default;
};

namespace detail {
class FutureState;
bool wait_for(FutureState& state, std::chrono::milliseconds timeout);
void wait_for_success(FutureState& state);
Message reply_of(FutureState& state);
PublishOutcome outcome_of(FutureState& state);
void when_complete(const std::shared_ptr<FutureState>& state, std::function<void()> continuation);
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
    if constexpr (std::is_same_v<T, Message>) return detail::reply_of(*state_);
    if constexpr (std::is_same_v<T, PublishOutcome>) return detail::outcome_of(*state_);
  }

  // True as soon as get() would not wait.
  [[nodiscard]] bool wait_for(std::chrono::milliseconds timeout) const {
    return detail::wait_for(*state_, timeout);
  }

  // Calls `continuation(future)` exactly once, as a callback of the client, when get() would not
  // wait. Closing the client completes its futures. After that, this makes the call itself.
  template <class Continuation>
  void then(Continuation continuation) const {
    // Shared, because it need not be copyable.
    auto shared = std::make_shared<Continuation>(std::move(continuation));
    detail::when_complete(state_, [future = *this, shared] { (*shared)(future); });
  }

  // `co_await future` is get(), except that the coroutine goes on as a continuation if it has to
  // wait.
  bool await_ready() const { return wait_for({}); }
  void await_suspend(auto coroutine) const {
    // Copied, because the coroutine may go on and destroy this future before the call returns.
    const std::shared_ptr<detail::FutureState> state = state_;
    detail::when_complete(state, [coroutine] { coroutine.resume(); });
  }
  T await_resume() const { return get(); }

 private:
  std::shared_ptr<detail::FutureState> state_;
};

}  // namespace holler
