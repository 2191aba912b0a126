// The part of Subscriptions that is the callback thread and its queue.

#include "client/src/subscriptions.h"

namespace holler::detail {
namespace {

// No window bounds the errors that wait for a blocked callback thread, so this does.
constexpr std::size_t kMostWaitingErrors = 10'000;

}  // namespace

void Subscriptions::report(Event event) {
  const Lock lock(mutex_);
  tasks_.emplace_back(std::move(event));
  work_.notify_one();
}

void Subscriptions::report(const Error& error) {
  const Lock lock(mutex_);
  queue_error(error);
}

void Subscriptions::queue_error(const Error& error) {
  if (waiting_errors_ == kMostWaitingErrors) {
    ++omitted_errors_;
    return;
  }
  ++waiting_errors_;
  tasks_.emplace_back(error);
  work_.notify_one();
}

void Subscriptions::run_callbacks() {
  Lock lock(mutex_);
  callback_thread_ = std::this_thread::get_id();
  for (bool last = false; !last;) {
    work_.wait(lock, [&] { return !tasks_.empty(); });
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
  callback_thread_ = {};  // Another thread may be given this id.
  callbacks_over_ = true;
  progress_.notify_all();
}

void Subscriptions::run(Lock& lock, Messages& messages) {
  auto& [channel, cursor] = messages;
  // A share of its own, since the callback may cancel itself.
  auto callback = channel->callback;
  running_ = channel.get();
  lock.unlock();
  bool more = true;
  for (; more && !channel->cancelled; more = cursor.advance()) {
    try {
      (*callback)(cursor.message());
    } catch (...) {
      report_exception();
    }
  }
  callback.reset();
  lock.lock();
  running_ = nullptr;
  if (more && channel->is_consumer()) give_back(cursor.batch().job);
  free_room(cursor.cost());
}

void Subscriptions::run(Lock& lock, const Event& event) {
  lock.unlock();
  try {
    if (on_event_ && !muted_) on_event_(event);
  } catch (...) {
    report_exception();
  }
  lock.lock();
}

void Subscriptions::run(Lock& lock, const Error& error) {
  const std::size_t omitted = --waiting_errors_ == 0 ? std::exchange(omitted_errors_, 0) : 0;
  lock.unlock();
  call_on_error(error);
  if (omitted > 0) {
    call_on_error({Error::kLimit,
                   std::to_string(omitted) + " more errors came while callbacks were running"});
  }
  lock.lock();
}

// An Error keeps its code, so that one from a call inside the callback can be told apart.
void Subscriptions::report_exception() const {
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

void Subscriptions::call_on_error(const Error& error) const {
  try {
    if (on_error_ && !muted_) on_error_(error);
  } catch (...) {  // NOLINT(bugprone-empty-catch): nobody is left to tell.
  }
}

void Subscriptions::await_last_callback() {
  Lock lock(mutex_);
  if (!in_callback()) progress_.wait(lock, [&] { return callbacks_over_; });
}

void Subscriptions::mute_if_in_callback() {
  const Lock lock(mutex_);
  if (in_callback()) muted_ = true;
}

}  // namespace holler::detail
