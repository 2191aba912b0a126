#include "client/src/receive/callback_queue.h"

#include <algorithm>
#include <utility>

namespace holler::detail {
namespace {

// Flow control does not apply to errors, so they need a limit while a callback blocks.
constexpr std::size_t kMaxWaitingErrors = 10'000;

}  // namespace

CallbackQueue::CallbackQueue(const Options& options, std::mutex& mutex,
                             std::condition_variable& progress, OnDone on_done)
    : on_event_(options.on_event),
      on_error_(options.on_error),
      mutex_(mutex),
      progress_(progress),
      on_done_(std::move(on_done)) {}

void CallbackQueue::post(Event event) {
  const Lock lock(mutex_);
  tasks_.emplace_back(std::move(event));
  has_tasks_.notify_one();
}

void CallbackQueue::post(const Error& error) {
  const Lock lock(mutex_);
  push(error);
}

void CallbackQueue::push(const Error& error) {
  if (waiting_errors_ == kMaxWaitingErrors) {
    ++omitted_errors_;
    return;
  }
  ++waiting_errors_;
  tasks_.emplace_back(error);
  has_tasks_.notify_one();
}

void CallbackQueue::discard_deliveries(
    const std::function<bool(const SubscriptionState&)>& matches) {
  std::erase_if(tasks_, [&](const Task& task) {
    const auto* delivery = std::get_if<Delivery>(&task);
    if (delivery == nullptr || !matches(*delivery->state)) return false;
    on_done_(*delivery, false);
    return true;
  });
}

bool CallbackQueue::has_deliveries() const {
  const auto is_delivery = [](const Task& task) { return std::holds_alternative<Delivery>(task); };
  return running_ != nullptr || std::ranges::any_of(tasks_, is_delivery);
}

void CallbackQueue::run() {
  Lock lock(mutex_);
  thread_ = std::this_thread::get_id();
  for (bool last = false; !last;) {
    has_tasks_.wait(lock, [&] { return !tasks_.empty(); });
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    const auto* event = std::get_if<Event>(&task);
    last = event != nullptr && event->kind == Event::Kind::kClosed;
    std::visit([&](auto& work) { run(lock, work); }, task);
    progress_.notify_all();
  }
  lock.unlock();
  on_event_ = nullptr;
  on_error_ = nullptr;
  lock.lock();
  thread_ = {};  // Another thread may be given this id.
  finished_ = true;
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

// An Error keeps its code, so that on_error can tell which call inside the callback failed.
void CallbackQueue::report_exception() const {
  try {
    throw;
  } catch (const Error& error) {
    call_on_error(error);
  } catch (const std::exception& error) {
    call_on_error({Error::kCallback, error.what()});
  } catch (...) {
    call_on_error({Error::kCallback, "a callback threw something that is no std::exception"});
  }
}

void CallbackQueue::call_on_error(const Error& error) const {
  try {
    if (on_error_ && !muted_) on_error_(error);
  } catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to post it.
  }
}

void CallbackQueue::wait_until_finished() {
  Lock lock(mutex_);
  if (!in_callback()) progress_.wait(lock, [&] { return finished_; });
}

void CallbackQueue::mute_if_in_callback() {
  const Lock lock(mutex_);
  if (in_callback()) muted_ = true;
}

}  // namespace holler::detail
