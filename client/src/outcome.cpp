#include "client/src/outcome.h"

namespace holler::detail {

void Outcome::complete(Value value) {
  std::unique_lock lock(mutex_);
  if (!value_) value_ = std::move(value);
  lock.unlock();
  completed_.notify_all();
}

bool Outcome::wait_until(Deadline limit) {
  std::unique_lock lock(mutex_);
  if (completed_.wait_until(lock, std::min(limit, deadline_), [&] { return value_.has_value(); })) {
    return true;
  }
  if (limit < deadline_) return false;
  value_ =
      Error(Error::kTimeout, "no answer came within " + std::to_string(timeout_.count()) + " ms");
  return true;
}

const Outcome::Value& Outcome::get() {
  wait_until(deadline_);
  if (const auto* error = std::get_if<Error>(&*value_)) throw Error(*error);
  return *value_;
}

bool wait_for(Outcome& outcome, Duration timeout) { return outcome.wait_until(after(timeout)); }
void wait_for_success(Outcome& outcome) { outcome.get(); }
Message reply_of(Outcome& outcome) { return std::get<Message>(outcome.get()); }

}  // namespace holler::detail
