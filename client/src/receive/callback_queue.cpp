#include "client/src/receive/callback_queue.h"

#include <algorithm>
#include <utility>

#include "client/src/errors.h"

namespace holler::detail {
namespace {

// Flow control does not apply to errors, so they need a limit while a callback blocks.
constexpr std::size_t kMaxWaitingErrors = 10'000;

}  // namespace

CallbackQueue::CallbackQueue(const Options& options, std::mutex& mutex,
                             std::condition_variable& progress, OnDone on_done)
    : on_event_(options.on_event),
      on_error_(options.on_error),
      executor_(options.executor),
      has_executor_(executor_ != nullptr),
      mutex_(mutex),
      progress_(progress),
      on_done_(std::move(on_done)) {}

void CallbackQueue::post(Event event) {
  const Lock lock(mutex_);
  has_closed_ |= event.kind == Event::Kind::kClosed;
  push_task(std::move(event));
}

void CallbackQueue::post(const Error& error) {
  const Lock lock(mutex_);
  push(error);
}

bool CallbackQueue::post(FutureState& complete, FutureState::Continuations& continuations) {
  const Lock lock(mutex_);
  if (!finished_) push(complete, std::move(continuations));
  return !finished_;
}

bool CallbackQueue::post_when_complete(const std::shared_ptr<FutureState>& future,
                                       std::function<void()>& continuation) {
  const Lock lock(mutex_);
  if (finished_) return false;
  if (!future->add_continuation(continuation)) {
    push_task(std::move(continuation));
  } else if (future->has_timeout()) {
    const auto added = timeouts_.try_emplace({future->deadline(), future.get()}, future).first;
    if (added == timeouts_.begin()) has_tasks_.notify_one();
  }
  return true;
}

void CallbackQueue::push(const Error& error) {
  if (has_closed_) return;
  if (waiting_errors_ == kMaxWaitingErrors) {
    ++omitted_errors_;
    return;
  }
  ++waiting_errors_;
  push_task(error);
}

void CallbackQueue::push(FutureState& complete, FutureState::Continuations continuations) {
  for (Continuation& continuation : continuations) push_task(std::move(continuation));
  timeouts_.erase({complete.deadline(), &complete});
}

void CallbackQueue::push_task(Task task) {
  tasks_.push_back(std::move(task));
  wake();
}

void CallbackQueue::wake() {
  has_tasks_.notify_one();
  if (has_executor_) progress_.notify_all();  // For wait_until().
}

void CallbackQueue::discard_deliveries(const std::function<bool(const Delivery&)>& matches) {
  std::erase_if(tasks_, [&](const Task& task) {
    const auto* delivery = std::get_if<Delivery>(&task);
    if (delivery == nullptr || !matches(*delivery)) return false;
    on_done_(*delivery, false);
    return true;
  });
}

bool CallbackQueue::has_deliveries() const {
  const auto is_delivery = [](const Task& task) { return std::holds_alternative<Delivery>(task); };
  return running_ != nullptr || std::ranges::any_of(tasks_, is_delivery);
}

void CallbackQueue::run(const std::weak_ptr<CallbackQueue>& self) {
  const auto executor = std::exchange(executor_, nullptr);
  Lock lock(mutex_);
  for (wait_for_work(lock); !finished_ && !(has_closed_ && is_busy()); wait_for_work(lock)) {
    if (!executor) {
      run_tasks(lock, tasks_.size());
      continue;
    }
    is_with_executor_ = true;
    lock.unlock();
    executor([self] {
      if (const auto queue = self.lock()) queue->run_for_executor();
    });
    lock.lock();
  }
}

void CallbackQueue::wait_for_work(Lock& lock) {
  for (expire_futures(); !finished_; expire_futures()) {
    if (is_busy() ? has_closed_ : !tasks_.empty() && !is_with_executor_) return;
    if (timeouts_.empty()) {
      has_tasks_.wait(lock);
    } else {
      has_tasks_.wait_until(lock, Deadline(timeouts_.begin()->first.first));
    }
  }
}

void CallbackQueue::expire_futures() {
  while (!timeouts_.empty() && timeouts_.begin()->first.first <= Clock::now()) {
    const std::shared_ptr<FutureState> future = timeouts_.begin()->second;
    push(*future, future->set(future->timeout_error()));
  }
}

// It leaves the tasks that come meanwhile to a later call, so that the executor's other work gets
// its turn.
void CallbackQueue::run_for_executor() {
  Lock lock(mutex_);
  is_with_executor_ = false;
  if (!is_busy() && !finished_) run_tasks(lock, tasks_.size());
}

void CallbackQueue::run_tasks(Lock& lock, std::size_t count) {
  thread_ = std::this_thread::get_id();
  for (std::size_t done = 0; !tasks_.empty() && (done < count || has_closed_); ++done) {
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    std::visit([&](auto& work) { run(lock, work); }, task);
    progress_.notify_all();
  }
  thread_ = {};
  finished_ = has_closed_;
  if (has_executor_) has_tasks_.notify_one();
  progress_.notify_all();
}

void CallbackQueue::run(Lock& lock, Delivery& delivery) {
  auto& [state, cursor] = delivery;
  // Copied, because the callback may cancel its own subscription.
  auto callback = state->callback;
  running_ = state.get();
  lock.unlock();
  bool more = true;
  for (; more && !state->cancelled; more = cursor.advance()) {
    try {
      (*callback)(cursor.message());
    } catch (...) {
      report_exception();
    }
  }
  callback.reset();
  lock.lock();
  running_ = nullptr;
  on_done_(delivery, !more);
}

void CallbackQueue::run(Lock& lock, const Event& event) {
  lock.unlock();
  try {
    if (on_event_ && !muted_) on_event_(event);
  } catch (...) {
    report_exception();
  }
  if (event.kind == Event::Kind::kClosed) {
    on_event_ = nullptr;
    on_error_ = nullptr;
  }
  lock.lock();
}

void CallbackQueue::run(Lock& lock, const Error& error) {
  const std::size_t omitted = --waiting_errors_ == 0 ? std::exchange(omitted_errors_, 0) : 0;
  lock.unlock();
  call_on_error(error);
  if (omitted > 0) {
    call_on_error({Error::kLimit,
                   std::to_string(omitted) + " more errors came while callbacks were running"});
  }
  lock.lock();
}

void CallbackQueue::run(Lock& lock, Continuation& continuation) {
  lock.unlock();
  try {
    std::exchange(continuation, nullptr)();
  } catch (...) {
    report_exception();
  }
  lock.lock();
}

void CallbackQueue::report_exception() const { call_on_error(current_callback_error()); }

void CallbackQueue::call_on_error(const Error& error) const {
  try {
    if (on_error_ && !muted_) on_error_(error);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to post it.
  }
}

bool CallbackQueue::wait_until(Lock& lock, Deadline deadline,
                               const std::function<bool()>& is_done) {
  const auto may_run = [&] { return has_executor_ && !is_busy() && !tasks_.empty(); };
  while (!is_done()) {
    if (!progress_.wait_until(lock, deadline, [&] { return is_done() || may_run(); })) return false;
    if (is_done()) break;
    if (Clock::now() >= deadline) return false;
    run_tasks(lock, 1);
  }
  return true;
}

void CallbackQueue::wait_until_finished() {
  Lock lock(mutex_);
  if (!in_callback()) wait_until(lock, deadline_after(kForever), [&] { return finished_; });
}

void CallbackQueue::mute_if_in_callback() {
  const Lock lock(mutex_);
  if (in_callback()) muted_ = true;
}

}  // namespace holler::detail
