#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include "client/src/deadline.h"
#include "client/src/send/outbox.h"
#include "holler/worker_pool.h"

namespace holler::detail {

// The threads behind a WorkerPool: some that pull jobs and run them, and a supervisor that asks a
// job to stop when it is overdue or lost. Thread-safe.
class Workers : public std::enable_shared_from_this<Workers> {
 public:
  Workers(JobInbox jobs, std::optional<Duration> time_limit, std::shared_ptr<Outbox> outbox,
          std::function<void(const Error&)> on_error)
      : jobs_(std::move(jobs)),
        time_limit_(time_limit),
        outbox_(std::move(outbox)),
        on_error_(std::move(on_error)) {}
  ~Workers();

  // If this throws, the threads that have started must still be closed.
  void start(JobHandler handler, std::size_t concurrency);
  // Starts no further job, and asks those to stop that are still running at the deadline.
  void begin_closing(Deadline stop_at);
  bool owns_this_thread() const;
  // Returns at once on its own threads, which would wait for themselves or for each other.
  void wait();
  std::optional<Error> end_reason() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  // One call of the handler.
  struct Run {
    JobRef job;  // Not the Job, which the handler may move away.
    Deadline time_limit;
    std::stop_source stop{};
    bool is_overdue = false;
  };

  void take_jobs(const JobHandler& handler);
  void run(const JobHandler& handler, Job job);
  void supervise();
  bool must_stop(Run& run, Deadline now) const;

  JobInbox jobs_;
  const std::optional<Duration> time_limit_;
  const std::shared_ptr<Outbox> outbox_;
  const std::function<void(const Error&)> on_error_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Run> runs_;
  std::size_t working_threads_ = 0;
  bool is_supervisor_idle_ = false;
  Deadline stop_at_ = Deadline::max();
  std::optional<Error> end_reason_;

  std::mutex join_mutex_;
  std::vector<std::thread> threads_;
};

}  // namespace holler::detail
