#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "holler/job.h"

namespace holler {

// Runs one job, on a thread of the pool. It may settle the job. Otherwise the pool does:
//
// - If it returns, the job is acknowledged.
// - If it throws, the job fails with that text, which also goes to on_error.
// - If it has a token, and that asked it to stop, the job counts as unfinished however the handler
//   ends. It fails if the cause was the time limit, and goes back without using up an attempt if
//   the pool is ending. One that was lost has been taken back by the broker already.
using JobHandler = std::function<void(Job&, std::stop_token)>;

// Threads that run the jobs of one queue, and renew their deadlines meanwhile. See Client::work().
// It is cancelled when it is destroyed or assigned to, and may outlive its client.
//
// Any thread may call any method. Called from one of this pool's handlers, none waits.
class [[nodiscard]] WorkerPool {
 public:
  WorkerPool() = default;
  WorkerPool(WorkerPool&& other) noexcept = default;
  WorkerPool& operator=(WorkerPool&& other) noexcept;
  ~WorkerPool() { cancel(); }

  // Starts no further job, and waits for those that are running.
  void close() { close(Duration::max()); }
  // The same, but those that are still running after `timeout` are asked to stop.
  void close(Duration timeout);
  void cancel() noexcept { close(Duration::zero()); }

  // Waits until it has ended, and its last job with it. Throws the reason, such as `no-queue`,
  // unless it or its client was closed.
  void wait() const;
  // Why it takes no more jobs. Nothing while it does, or waits for a reconnect.
  std::optional<Error> end_reason() const;

 private:
  friend class Client;
  explicit WorkerPool(std::shared_ptr<detail::Workers> workers) : workers_(std::move(workers)) {}

  std::shared_ptr<detail::Workers> workers_;
};

}  // namespace holler
