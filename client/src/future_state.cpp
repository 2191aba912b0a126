#include "client/src/future_state.h"

namespace holler::detail {

void FutureState::complete(Value value) {
  std::unique_lock lock(mutex_);
  if (!value_) value_ = std::move(value);
  lock.unlock();
  completed_.notify_all();
}

bool FutureState::wait_until(Deadline limit) {
  std::unique_lock lock(mutex_);
  if (completed_.wait_until(lock, std::min(limit, deadline_), [&] { return value_.has_value(); })) {
    return true;
  }
  if (limit < deadline_) return false;
  value_ =
      Error(Error::kTimeout, "no answer came within " + std::to_string(timeout_.count()) + " ms");
  return true;
}

const FutureState::Value& FutureState::get() {
  wait_until(deadline_);
  if (const auto* error = std::get_if<Error>(&*value_)) throw Error(*error);
  return *value_;
}

bool wait_for(FutureState& state, Duration timeout) {
  return state.wait_until(deadline_after(timeout));
}
void wait_for_success(FutureState& state) { state.get(); }
Message reply_of(FutureState& state) { return std::get<Message>(state.get()); }

}  // namespace holler::detail
