#include "client/src/jobs/workers.h"

#include <algorithm>
#include <string>
#include <utility>

#include "client/src/errors.h"

namespace holler::detail {
namespace {

// How soon a running job learns that it is to stop.
constexpr Duration kSupervisorInterval{20};

thread_local const Workers* pool_of_this_thread = nullptr;

}  // namespace

// The last owner may be one of the threads.
Workers::~Workers() {
  for (std::thread& thread : threads_) thread.detach();
}

void Workers::start(JobHandler handler, std::size_t concurrency) {
  // What it captures is destroyed when the last thread ends.
  const auto shared = std::make_shared<const JobHandler>(std::move(handler));
  const std::scoped_lock lock(join_mutex_, mutex_);
  threads_.emplace_back([self = shared_from_this()] { self->supervise(); });
  for (; working_threads_ < concurrency; ++working_threads_) {
    threads_.emplace_back([self = shared_from_this(), shared] { self->take_jobs(*shared); });
  }
}

void Workers::take_jobs(const JobHandler& handler) {
  pool_of_this_thread = this;
  const std::optional<Error> end = catch_error([&] {
    while (true) {
      if (std::optional<Job> job = jobs_.next(kForever)) run(handler, std::move(*job));
    }
  });
  const Lock lock(mutex_);
  if (!end_reason_) end_reason_ = end;
  --working_threads_;
  changed_.notify_all();
}

void Workers::run(const JobHandler& handler, Job job) {
  Lock lock(mutex_);
  if (stop_at_ != Deadline::max()) {
    job.put_back();
    return;
  }
  const auto run =
      runs_.insert(runs_.end(), {job.ref(), deadline_after(time_limit_.value_or(kForever))});
  run->job.lease->set_stage(Lease::Stage::kRunningRenewed);
  if (std::exchange(is_supervisor_idle_, false)) changed_.notify_all();
  lock.unlock();

  std::optional<Error> failure;
  try {
    handler(job, run->stop.get_token());
  } catch (...) {
    failure = current_callback_error();
  }

  lock.lock();
  const bool was_stopped = run->stop.stop_requested();
  const bool is_overdue = run->is_overdue;
  run->job.lease->set_stage(Lease::Stage::kRunning);  // The handler may have kept the job.
  runs_.erase(run);
  lock.unlock();
  if (is_overdue) {
    job.fail("it ran longer than its time limit of " + std::to_string(time_limit_->count()) +
             " ms");
  } else if (was_stopped) {
    job.put_back();
  } else if (failure) {
    job.fail(failure->code() == Error::kCallback ? failure->text() : failure->what());
    on_error_(*failure);
  } else {
    job.ack();
  }
}

void Workers::supervise() {
  pool_of_this_thread = this;  // The token's callbacks run here.
  Lock lock(mutex_);
  while (working_threads_ > 0) {
    const Deadline now = Clock::now();
    std::vector<std::stop_source> to_stop;
    for (Run& run : runs_) {
      if (!run.stop.stop_requested() && must_stop(run, now)) to_stop.push_back(run.stop);
    }
    if (!to_stop.empty()) {
      lock.unlock();
      for (std::stop_source& source : to_stop) source.request_stop();
      lock.lock();
    } else if (is_supervisor_idle_ = runs_.empty(); is_supervisor_idle_) {
      changed_.wait(lock);
    } else {
      changed_.wait_for(lock, kSupervisorInterval);
    }
  }
}

bool Workers::must_stop(Run& run, Deadline now) const {
  Lease& lease = *run.job.lease;
  if (now >= run.time_limit) {
    run.is_overdue = true;
    lease.set_stage(Lease::Stage::kRunning);
    return true;
  }
  const bool is_lost = lease.stage() != Lease::Stage::kSettled &&
                       (lease.is_lost(now) || !outbox_->queue()->can_settle(run.job));
  return is_lost || now >= stop_at_;
}

void Workers::begin_closing(Deadline stop_at) {
  {
    const Lock lock(mutex_);
    stop_at_ = std::min(stop_at_, stop_at);
    if (!end_reason_) end_reason_ = Error(Error::kClosed, "the pool was closed");
    changed_.notify_all();
  }
  jobs_.cancel();
}

bool Workers::owns_this_thread() const { return pool_of_this_thread == this; }

void Workers::wait() {
  if (owns_this_thread()) return;
  const std::scoped_lock lock(join_mutex_);
  for (std::thread& thread : std::exchange(threads_, {})) thread.join();
}

std::optional<Error> Workers::end_reason() const {
  const Lock lock(mutex_);
  return end_reason_;
}

}  // namespace holler::detail
