#include "holler/worker_pool.h"

#include "client/src/jobs/workers.h"

namespace holler {

WorkerPool& WorkerPool::operator=(WorkerPool&& other) noexcept {
  if (this != &other) {
    cancel();
    workers_ = std::move(other.workers_);
  }
  return *this;
}

void WorkerPool::close(Duration timeout) {
  // Copied, because a handler may destroy this handle.
  const auto workers = workers_;
  if (!workers) return;
  workers->begin_closing(detail::deadline_after(timeout));
  workers->wait();
}

void WorkerPool::wait() const {
  const auto workers = workers_;
  if (!workers) return;
  workers->wait();
  const std::optional<Error> reason = workers->end_reason();
  if (reason && reason->code() != Error::kClosed) throw Error(*reason);
}

std::optional<Error> WorkerPool::end_reason() const {
  if (!workers_) return Error(Error::kClosed, "this handle has no pool");
  return workers_->end_reason();
}

}  // namespace holler
