#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <thread>
#include <vector>

#include "client/src/send/pending_frame.h"

namespace holler::detail {

// Reports publishes and acknowledgements that failed: at once to the item's future or, if it has
// none, to on_error; and later to flush(), unless the application has asked the future. Not
// thread-safe.
class FailureReporter {
 public:
  using OnError = std::function<void(const Error&)>;

  explicit FailureReporter(OnError on_error) : on_error_(std::move(on_error)) {}

  void fail(const PendingFrame& frame, std::uint32_t first, std::uint32_t count,
            const Error& error);
  void fail(const PendingFrame& frame, const Error& error) { fail(frame, 0, frame.items, error); }
  // For flush(). Throws the calling thread's first failure in a frame with an id up to `last_id`,
  // or else one that no flush() has thrown yet.
  void throw_unflushed(std::uint64_t last_id);

 private:
  struct Failure {
    Error error;
    std::uint64_t first_frame;
    std::uint64_t last_frame;
  };

  // A failure that the application may yet learn of from its future.
  struct Unobserved {
    std::shared_ptr<FutureState> future;
    Error error;
    std::uint64_t frame;
    std::vector<std::thread::id> threads;
  };

  void record(const Error& error, std::uint64_t frame, const std::vector<std::thread::id>& threads);
  // Drops those that have been observed, and records the others that `is_due` chooses.
  void sweep(const std::function<bool(const Unobserved&)>& is_due);

  OnError on_error_;
  std::vector<Unobserved> unobserved_;
  std::size_t sweep_at_ = 0;
  // By publishing thread, so that one thread's flush() cannot swallow another's failure. The entry
  // for the default id goes to whichever thread flushes next.
  std::map<std::thread::id, Failure> unthrown_;
};

}  // namespace holler::detail
