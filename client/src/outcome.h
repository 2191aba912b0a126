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

// Nothing for a plain success, the reply to a request, the answer to a query, or a failure.
using Answer = std::variant<std::monostate, Message, std::shared_ptr<v1::Result>, Error>;

// One answer that threads can wait for. The first to be given stands.
//
// Whoever waits enforces the deadline, so no timer is needed and it holds whatever the connection
// is doing.
class Outcome {
 public:
  explicit Outcome(Duration timeout = kForever) : timeout_(timeout), deadline_(after(timeout)) {}

  // False if it had an answer already.
  bool settle(Answer answer);
  bool wait_until(Deadline limit);
  // Waits, and throws the answer if it is an Error.
  const Answer& get();

  Deadline deadline() const { return deadline_; }

 private:
  const Duration timeout_;
  const Deadline deadline_;
  std::mutex mutex_;
  std::condition_variable settled_;
  std::optional<Answer> answer_;
};

}  // namespace holler::detail
