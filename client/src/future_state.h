#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>

#include "client/src/deadline.h"
#include "holler/client.h"

namespace holler::v1 {
class Result;
}  // namespace holler::v1

namespace holler::detail {

// The state that the copies of a Future share: a value that is set once, and that any thread can
// wait for. The waiting thread enforces the timeout, so that needs no timer and no connection.
class FutureState {
 public:
  // Plain success, the reply to a request, the result of a query, or a failure.
  using Value = std::variant<std::monostate, Message, std::shared_ptr<v1::Result>, Error>;

  explicit FutureState(Duration timeout = kForever)
      : timeout_(timeout), deadline_(deadline_after(timeout)) {}

  // Does nothing if there is a value already.
  void complete(Value value);
  // True if there is a value by `limit`. At its own deadline, the value becomes a `timeout` error.
  bool wait_until(Deadline limit);
  // Waits, and throws the value if it is an Error.
  const Value& get();

  Deadline deadline() const { return deadline_; }

 private:
  const Duration timeout_;
  const Deadline deadline_;
  std::mutex mutex_;
  std::condition_variable completed_;
  std::optional<Value> value_;
};

}  // namespace holler::detail
