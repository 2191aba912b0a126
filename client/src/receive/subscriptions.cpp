#include "client/src/receive/subscriptions.h"

#include <utility>
#include <vector>

#include "client/src/errors.h"
#include "client/src/net/connection.h"

namespace holler::detail {
namespace {

Error describe_end(const Channel& channel, std::string_view what, const v1::Error& cause) {
  std::string text = channel.is_consumer() ? "the consumer of " : "the subscription to ";
  text.append(channel.source).append(" ").append(what).append(": ").append(cause.text());
  return {cause.code(), text};
}

}  // namespace

Subscriptions::Subscriptions(const Options& options, std::shared_ptr<Waker> waker)
    : waker_(std::move(waker)),
      callbacks_(options, mutex_, progress_,
                 [this](const CallbackQueue::Delivery& done, bool handled) {
                   release(*done.channel, done.cursor, handled);
                 }),
      window_(options.receive_buffer) {}

void Subscriptions::open(const std::shared_ptr<Channel>& channel, Client::Callback callback,
                         Duration timeout) {
  const auto confirmation = std::make_shared<Outcome>(timeout);
  channel->confirmation = confirmation;
  if (callback) channel->callback = std::make_shared<const Client::Callback>(std::move(callback));
  {
    const Lock lock(mutex_);
    if (close_reason_) throw Error(*close_reason_);
    do {
      channel->number = ++newest_number_;
    } while (channel->number == 0 || !channels_.emplace(channel->number, channel).second);
    ++live_;
    send_subscribe(*channel);
  }
  try {
    confirmation->get();
  } catch (const Error&) {
    cancel(*channel);
    throw;
  }
}

std::optional<Message> Subscriptions::pull(Channel& channel, Duration timeout) {
  Lock lock(mutex_);
  const auto ready = [&] { return !channel.inbox.empty() || channel.end; };
  if (!ready() && !channel.inbox_changed.wait_until(lock, after(timeout), ready)) {
    return std::nullopt;
  }
  if (channel.inbox.empty()) throw Error(*channel.end);
  Cursor& cursor = channel.inbox.front();
  Message message = cursor.message();
  if (!cursor.advance()) {
    release(channel, cursor, /*handled=*/true);
    channel.inbox.pop_front();
  }
  return message;
}

void Subscriptions::cancel(Channel& channel) {
  std::shared_ptr<const Client::Callback> callback;  // Destroyed after the lock is released.
  Lock lock(mutex_);
  channel.cancelled = true;
  if (const auto entry = channels_.find(channel.number);
      entry != channels_.end() && entry->second.get() == &channel) {
    if (!channel.end && !draining_) send_unsubscribe(channel.number);
    if (channel.is_consumer()) return_undelivered_jobs(&channel);
    end(channel, {Error::kClosed, "the subscription was cancelled"});
    for (const Cursor& cursor : channel.inbox) release(channel, cursor, /*handled=*/false);
    channel.inbox.clear();
    callback = std::move(channel.callback);
    channels_.erase(entry);
  }
  if (!callbacks_.in_callback())
    progress_.wait(lock, [&] { return !callbacks_.is_running(channel); });
}

std::optional<Error> Subscriptions::end_reason(const Channel& channel) const {
  const Lock lock(mutex_);
  return channel.end;
}

void Subscriptions::cancel_all() {
  std::vector<std::shared_ptr<const Client::Callback>> callbacks;  // Destroyed after the lock.
  const Lock lock(mutex_);
  if (!close_reason_) close_reason_ = closed_error();
  for (const auto& [number, channel] : channels_) {
    channel->cancelled = true;
    callbacks.push_back(std::move(channel->callback));
    if (!channel->end && !draining_) send_unsubscribe(number);
    end(*channel, *close_reason_);
  }
  return_undelivered_jobs();
}

bool Subscriptions::drain(Deadline deadline) {
  Lock lock(mutex_);
  if (!close_reason_) close_reason_ = closed_error();
  if (!std::exchange(draining_, true)) {
    for (const auto& [number, channel] : channels_) {
      if (!connected()) end(*channel, *close_reason_);
      if (!channel->end) send_unsubscribe(number);
    }
    return_undelivered_jobs();
  }
  return progress_.wait_until(lock, deadline, [&] {
    return live_ == 0 && (callbacks_.in_callback() || !callbacks_.has_deliveries());
  });
}

bool Subscriptions::is_connected() const {
  const Lock lock(mutex_);
  return connected();
}

bool Subscriptions::on_connected(std::uint64_t connection) {
  const Lock lock(mutex_);
  connection_ = connection;
  window_.reset(kFirstWindow);
  for (const auto& [number, channel] : channels_) {
    if (channel->end) continue;
    send_subscribe(*channel);
    restoring_.insert(number);
  }
  return !restoring_.empty();
}

void Subscriptions::take_frames(std::string& out) {
  const Lock lock(mutex_);
  out += frames_;
  frames_.clear();
  returns_.take_frames(out);
  if (const std::int64_t grant = window_.grant_due(draining_); grant > 0) {
    v1::ClientFrame frame;
    frame.mutable_window()->set_bytes(static_cast<std::uint32_t>(grant));
    wire::append_frame(frame, out);
    window_.on_granted(grant);
  }
}

bool Subscriptions::on_result(const v1::Result& result) {
  const Lock lock(mutex_);
  const auto number = static_cast<std::uint32_t>(result.id());
  const auto awaited = awaiting_result_.extract(number);
  const bool cancelled = awaited && awaited.mapped();
  if (cancelled && !result.has_error()) send_unsubscribe(number);

  if (const auto found = channels_.find(number); found != channels_.end() && !found->second->end) {
    Channel& channel = *found->second;
    // A gap in the first subscribe() is thrown to its caller instead.
    const bool resuming = channel.position && !channel.confirmation;
    if (resuming && result.error().code() == Error::kGap && !cancelled) {
      report_gap(channel);
      channel.position->restart_after_gap();
      send_subscribe(channel);
      return false;
    }
    finish_subscribe(channel, result);
  }
  return restoring_.erase(number) > 0 && restoring_.empty();
}

void Subscriptions::finish_subscribe(Channel& channel, const v1::Result& result) {
  if (!result.has_error()) {
    if (channel.position) channel.position->on_subscribed(result);
    if (channel.confirmation) std::exchange(channel.confirmation, nullptr)->complete({});
  } else if (channel.confirmation) {
    end(channel, to_error(result.error()));
  } else {
    const Error error = describe_end(channel, "was not restored", result.error());
    end(channel, error);
    callbacks_.push(error);
  }
}

void Subscriptions::on_delivery(v1::Delivery& delivery, std::size_t wire_size) {
  const Lock lock(mutex_);
  window_.on_received(wire_size);
  const auto found = channels_.find(delivery.subscription());
  const bool is_live = found != channels_.end() && !found->second->end;
  for (v1::Job& job : *delivery.mutable_jobs()) {
    if (is_live && !draining_) {
      accept(found->second, Cursor(job, connection_));
    } else {
      return_job({job.id(), connection_});
    }
  }
  if (!is_live) return;

  Channel& channel = *found->second;
  if (delivery.gap()) report_gap(channel);
  for (v1::Batch& batch : *delivery.mutable_batches()) accept(found->second, batch);
  if (channel.position) channel.position->on_replay_end(delivery.resume_after());
  if (!delivery.ended()) return;
  if (draining_) {
    end(channel, closed_error());
  } else {
    const Error reason =
        delivery.has_error()
            ? describe_end(channel, "was ended", delivery.error())
            : Error(Error::kNoQueue, "the queue " + channel.source + " was dropped");
    return_undelivered_jobs(&channel);
    end(channel, reason);
    callbacks_.push(reason);
  }
}

void Subscriptions::accept(const std::shared_ptr<Channel>& channel, v1::Batch& batch) {
  Cursor cursor(batch);
  if (auto& position = channel->position) {
    while (position->has_seen(cursor.message())) {
      if (!cursor.advance()) return;
    }
    if (position->advance(cursor.batch())) report_gap(*channel);
  }
  accept(channel, std::move(cursor));
}

void Subscriptions::accept(const std::shared_ptr<Channel>& channel, Cursor cursor) {
  window_.reserve(cursor.cost());
  if (channel->callback) {
    callbacks_.push({channel, std::move(cursor)});
  } else {
    if (channel->inbox.empty()) channel->inbox_changed.notify_all();
    channel->inbox.push_back(std::move(cursor));
  }
}

void Subscriptions::report_gap(Channel& channel) {
  ++channel.gaps;
  callbacks_.push({Error::kGap, "the subscription to " + channel.source +
                                    " may have missed messages, and goes on" +
                                    (channel.position ? " with those that are kept" : "")});
}

void Subscriptions::on_disconnected() {
  const Lock lock(mutex_);
  connection_ = 0;
  frames_.clear();
  returns_.take();
  restoring_.clear();
  awaiting_result_.clear();
  return_undelivered_jobs();
  for (const auto& [number, channel] : channels_) {
    if (channel->end) continue;
    if (channel->position) {
      channel->position->on_disconnected();
    } else if (!channel->confirmation && !channel->is_consumer()) {
      ++channel->gaps;
    }
    if (draining_) end(*channel, closed_error());
  }
}

void Subscriptions::on_closed(const Error& reason) {
  const Lock lock(mutex_);
  if (!close_reason_) close_reason_ = reason;
  for (const auto& [number, channel] : channels_) end(*channel, reason);
}

void Subscriptions::send_subscribe(const Channel& channel) {
  if (!connected()) return;
  v1::ClientFrame frame;
  if (channel.is_consumer()) {
    v1::Consume& consume = *frame.mutable_consume();
    consume.set_id(kSubscribeId | channel.number);
    consume.set_subscription(channel.number);
    consume.set_queue(channel.source);
    consume.set_prefetch(channel.prefetch);
  } else {
    v1::Subscribe& subscribe = *frame.mutable_subscribe();
    subscribe.set_id(kSubscribeId | channel.number);
    subscribe.set_subscription(channel.number);
    subscribe.set_pattern(channel.source);
    if (channel.position) channel.position->fill(subscribe);
  }
  if (channel.is_consumer() || channel.position) awaiting_result_[channel.number] = false;
  wire::append_frame(frame, frames_);
  waker_->wake();
}

void Subscriptions::send_unsubscribe(std::uint32_t number) {
  if (!connected()) return;
  if (const auto waiting = awaiting_result_.find(number); waiting != awaiting_result_.end()) {
    waiting->second = true;
    return;
  }
  v1::ClientFrame frame;
  frame.mutable_unsubscribe()->set_subscription(number);
  wire::append_frame(frame, frames_);
  waker_->wake();
}

void Subscriptions::return_job(const JobRef& job) {
  if (job.connection != connection_) return;
  returns_.add(job.id, {v1::Settle::RETURN});
  waker_->wake();
}

void Subscriptions::return_undelivered_jobs(const Channel* only) {
  const auto matches = [&](const Channel& channel) {
    return channel.is_consumer() && (only == nullptr || &channel == only);
  };
  callbacks_.discard_deliveries(matches);
  for (const auto& [number, channel] : channels_) {
    if (!matches(*channel)) continue;
    for (const Cursor& job : channel->inbox) release(*channel, job, /*handled=*/false);
    channel->inbox.clear();
  }
  progress_.notify_all();
}

void Subscriptions::end(Channel& channel, const Error& reason) {
  if (channel.end) return;
  channel.end = reason;
  --live_;
  if (channel.confirmation) std::exchange(channel.confirmation, nullptr)->complete(reason);
  channel.inbox_changed.notify_all();
  progress_.notify_all();
}

// Frees a batch's room in the receive buffer. A job that was not handled goes back to its queue.
void Subscriptions::release(const Channel& channel, const Cursor& cursor, bool handled) {
  if (!handled && channel.is_consumer()) return_job(cursor.batch().job);
  window_.release(cursor.cost());
  if (connected() && window_.grant_due(draining_) > 0) waker_->wake();
}

}  // namespace holler::detail
