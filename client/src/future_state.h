#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

#include "client/src/deadline.h"
#include "holler/client.h"

namespace holler::v1 {
class Result;
}  // namespace holler::v1

namespace holler::detail {

class CallbackQueue;

// The state that the copies of a Future share: a value that is set once, and that any thread can
// wait for. Whoever waits enforces the timeout, so that needs no timer and no connection.
class FutureState {
 public:
  // Plain success, the reply to a request, the outcome of a publish, the result of a query, or a
  // failure.
  using Value =
      std::variant<std::monostate, Message, PublishOutcome, std::shared_ptr<v1::Result>, Error>;
  using Continuations = std::vector<std::function<void()>>;

  // `callbacks` runs its continuations.
  explicit FutureState(Duration timeout = kForever, std::weak_ptr<CallbackQueue> callbacks = {})
      : timeout_(timeout), deadline_(deadline_after(timeout)), callbacks_(std::move(callbacks)) {}

  // Does nothing if there is a value already.
  void complete(Value value);
  // The same, for one who holds the lock of the CallbackQueue, and so must push these itself.
  [[nodiscard]] Continuations set(Value value);
  // True if there is a value by `limit`. At its own deadline, the value becomes timeout_error().
  bool wait_until(Deadline limit);
  // Waits, and throws the value if it is an Error.
  const Value& get();
  // False, and leaves `continuation` alone, if there is a value already.
  bool add_continuation(std::function<void()>& continuation);

  // The application has asked for the value, so an error need not be reported elsewhere.
  bool is_observed() const { return is_observed_; }
  void mark_observed() { is_observed_ = true; }

  // For a publish, and set before that is queued.
  bool wants_outcome() const { return wants_outcome_; }
  void ask_for_outcome() { wants_outcome_ = true; }

  bool has_timeout() const { return timeout_ < kForever; }
  Deadline deadline() const { return deadline_; }
  Error timeout_error() const;
  // Null once the client is gone.
  std::shared_ptr<CallbackQueue> callbacks() const { return callbacks_.lock(); }

 private:
  const Duration timeout_;
  const Deadline deadline_;
  const std::weak_ptr<CallbackQueue> callbacks_;
  std::mutex mutex_;
  std::condition_variable completed_;
  std::optional<Value> value_;
  Continuations continuations_;
  std::atomic<bool> is_observed_ = false;
  bool wants_outcome_ = false;
};

}  // namespace holler::detail
