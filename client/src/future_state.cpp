#include "client/src/future_state.h"

#include <utility>

#include "client/src/receive/callback_queue.h"

namespace holler::detail {

void FutureState::complete(Value value) {
  Continuations due = set(std::move(value));
  if (due.empty()) return;
  if (const auto queue = callbacks(); queue && queue->post(*this, due)) return;
  for (const auto& continuation : due) continuation();
}

FutureState::Continuations FutureState::set(Value value) {
  std::unique_lock lock(mutex_);
  if (!value_) value_ = std::move(value);
  Continuations due = std::exchange(continuations_, {});
  lock.unlock();
  completed_.notify_all();
  return due;
}

bool FutureState::wait_until(Deadline limit) {
  std::unique_lock lock(mutex_);
  if (completed_.wait_until(lock, std::min(limit, deadline_), [&] { return value_.has_value(); })) {
    return true;
  }
  if (limit < deadline_) return false;
  lock.unlock();
  complete(timeout_error());
  return true;
}

const FutureState::Value& FutureState::get() {
  mark_observed();
  wait_until(deadline_);
  if (const auto* error = std::get_if<Error>(&*value_)) throw Error(*error);
  return *value_;
}

bool FutureState::add_continuation(std::function<void()>& continuation) {
  const std::scoped_lock lock(mutex_);
  if (!value_) continuations_.push_back(std::move(continuation));
  return !value_;
}

Error FutureState::timeout_error() const {
  return {Error::kTimeout, "no answer came within " + std::to_string(timeout_.count()) + " ms"};
}

bool wait_for(FutureState& state, Duration timeout) {
  return state.wait_until(deadline_after(timeout));
}
void wait_for_success(FutureState& state) { state.get(); }
Message reply_of(FutureState& state) { return std::get<Message>(state.get()); }
PublishOutcome outcome_of(FutureState& state) { return std::get<PublishOutcome>(state.get()); }

void when_complete(const std::shared_ptr<FutureState>& state, std::function<void()> continuation) {
  state->mark_observed();
  const auto queue = state->callbacks();
  if (queue && queue->post_when_complete(state, continuation)) return;
  if (!state->add_continuation(continuation)) continuation();
}

}  // namespace holler::detail
