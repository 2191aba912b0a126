#include "client/src/outcome.h"

namespace holler::detail {

bool Outcome::settle(Answer answer) {
  {
    const std::scoped_lock lock(mutex_);
    if (answer_) return false;
    answer_ = std::move(answer);
  }
  settled_.notify_all();
  return true;
}

bool Outcome::wait_until(Deadline limit) {
  std::unique_lock lock(mutex_);
  if (settled_.wait_until(lock, std::min(limit, deadline_), [&] { return answer_.has_value(); })) {
    return true;
  }
  if (limit < deadline_) return false;
  answer_ =
      Error(Error::kTimeout, "no answer came within " + std::to_string(timeout_.count()) + " ms");
  return true;
}

const Answer& Outcome::get() {
  wait_until(deadline_);
  if (const auto* error = std::get_if<Error>(&*answer_)) throw Error(*error);
  return *answer_;
}

bool wait_for(Outcome& outcome, Duration timeout) { return outcome.wait_until(after(timeout)); }
void wait_for_success(Outcome& outcome) { outcome.get(); }
Message reply_of(Outcome& outcome) { return std::get<Message>(outcome.get()); }

}  // namespace holler::detail
