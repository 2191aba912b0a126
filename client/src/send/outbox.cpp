#include "client/src/send/outbox.h"

#include <algorithm>

#include "client/src/errors.h"
#include "client/src/receive/callback_queue.h"
#include "client/src/validation.h"

namespace holler::detail {
namespace {

constexpr Duration kLongestRequest = std::chrono::hours(24);

Error full_error() {
  return {Error::kBufferFull,
          "the send buffer stayed full: a subscriber is slow, or the broker is away"};
}

}  // namespace

Outbox::LockedQueue::~LockedQueue() {
  const bool progressed = outbox_.queue_.take_progress();
  lock_.unlock();
  if (progressed) outbox_.progress_.notify_all();
}

Outbox::Outbox(const Options& options, std::shared_ptr<Waker> waker,
               const std::shared_ptr<CallbackQueue>& callbacks)
    : capacity_(std::max<std::size_t>(options.send_buffer, 1)),
      timeout_(options.timeout),
      waker_(std::move(waker)),
      callbacks_(callbacks),
      queue_([callbacks](const Error& error) { callbacks->post(error); }) {}

void Outbox::publish(std::string_view topic, std::string_view payload,
                     const PublishOptions& options, std::shared_ptr<FutureState> confirmation) {
  if (!try_publish(topic, payload, options, timeout_, std::move(confirmation))) throw full_error();
}

bool Outbox::try_publish(std::string_view topic, std::string_view payload,
                         const PublishOptions& options, Duration timeout,
                         std::shared_ptr<FutureState> confirmation) {
  Lock lock(mutex_);
  check_payload(payload);
  if (!wait_for_room(lock, timeout)) return false;
  const bool must_wake = queue_.add_message(topic, payload, options, std::move(confirmation));
  lock.unlock();
  if (must_wake) waker_->wake();
  return true;
}

std::shared_ptr<FutureState> Outbox::request(std::string_view topic, std::string_view payload,
                                             const RequestOptions& options) {
  check_topic(topic);
  auto state = make_future(std::min(options.timeout, kLongestRequest));
  v1::ClientFrame frame;
  v1::Request& request = *frame.mutable_request();
  request.mutable_topic()->assign(topic);
  request.mutable_payload()->assign(payload);
  copy_headers(options.headers, *request.mutable_headers());

  Lock lock(mutex_);
  check_payload(payload);
  check_headers(options.headers, queue_.limits().max_headers());
  if (!wait_for_room(lock, std::min(timeout_, options.timeout))) throw full_error();
  queue_.add_call(std::move(frame), state->deadline(), state);
  lock.unlock();
  waker_->wake();
  return state;
}

std::shared_ptr<v1::Result> Outbox::query(v1::ClientFrame frame, Wait wait) {
  const Deadline send_by = deadline_after(timeout_);
  const auto state = std::make_shared<FutureState>(wait == Wait::kTimeout ? timeout_ : kForever);
  Lock lock(mutex_);
  if (!wait_for_room(lock, timeout_)) throw full_error();
  const std::uint64_t id = queue_.add_call(std::move(frame), send_by, state);
  lock.unlock();
  waker_->wake();
  if (wait == Wait::kUntilDone && !state->wait_until(send_by) && !queue()->is_sent(id)) {
    state->complete(unsent_error());
  }
  return std::get<std::shared_ptr<v1::Result>>(state->get());
}

std::shared_ptr<FutureState> Outbox::start_query(v1::ClientFrame frame) {
  auto state = make_future(timeout_);
  Lock lock(mutex_);
  if (close_reason_) throw Error(*close_reason_);
  queue_.add_call(std::move(frame), state->deadline(), state);
  lock.unlock();
  waker_->wake();
  return state;
}

void Outbox::add_source(SendQueue::FrameSource source) {
  Lock lock(mutex_);
  if (close_reason_) return;
  queue_.add_source(std::move(source));
  lock.unlock();
  waker_->wake();
}

void Outbox::settle(const JobRef& job, const Settlement& settlement,
                    std::shared_ptr<FutureState> confirmation) {
  if (queue()->add_settlement(job, settlement, std::move(confirmation))) waker_->wake();
}

void Outbox::check_payload(std::string_view payload) const {
  const std::size_t limit = queue_.limits().max_payload();
  if (payload.size() <= limit) return;
  throw Error(Error::kTooLong, "this payload has " + std::to_string(payload.size()) +
                                   " bytes, and the broker's --max-payload is " +
                                   std::to_string(limit));
}

bool Outbox::wait_for_room(Lock& lock, Duration timeout) {
  const auto ready = [&] { return queue_.buffered_bytes() < capacity_ || close_reason_; };
  if (!ready() && timeout > Duration::zero()) {
    progress_.wait_until(lock, deadline_after(timeout), ready);
  }
  if (close_reason_) throw Error(*close_reason_);
  return ready();
}

std::optional<std::uint64_t> Outbox::wait_until_answered(Deadline deadline) {
  Lock lock(mutex_);
  if (queue_.seal_all()) waker_->wake();
  const std::uint64_t last_id = queue_.newest_id();
  const auto answered = [&] { return queue_.is_answered(last_id); };
  return progress_.wait_until(lock, deadline, answered) ? std::optional(last_id) : std::nullopt;
}

void Outbox::flush(Deadline deadline) {
  const auto last_id = wait_until_answered(deadline);
  if (!last_id) {
    throw Error(Error::kTimeout,
                "not every message is confirmed yet: a subscriber is slow, or the broker is away");
  }
  queue()->failures().throw_unflushed(*last_id);
}

void Outbox::wait_until_sent(Deadline deadline) {
  Lock lock(mutex_);
  const std::uint64_t last_id = queue_.newest_id();
  if (progress_.wait_until(lock, deadline, [&] { return queue_.is_sent(last_id); })) return;
  throw Error(Error::kTimeout,
              "earlier messages have yet to leave: a subscriber is slow, or the broker is away");
}

void Outbox::close(const Error& reason) {
  const Lock lock(mutex_);
  if (!close_reason_) close_reason_ = reason;
  progress_.notify_all();
}

}  // namespace holler::detail
