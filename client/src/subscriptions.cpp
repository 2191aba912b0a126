// The table of subscriptions, and what the application does to it. callbacks.cpp and deliveries.cpp
// have the rest.

#include "client/src/subscriptions.h"

#include <algorithm>

#include "client/src/connection.h"

namespace holler::detail {
namespace {

// Small messages take far more room here than on the wire, so the window is granted in parts.
constexpr std::int64_t kLargestWindow = 1024 * 1024;

}  // namespace

Subscriptions::Subscriptions(const Options& options, std::shared_ptr<Doorbell> doorbell)
    : doorbell_(std::move(doorbell)),
      capacity_(
          static_cast<std::int64_t>(std::clamp<std::size_t>(options.receive_buffer, 1, INT64_MAX))),
      on_event_(options.on_event),
      on_error_(options.on_error) {}

void Subscriptions::open(const std::shared_ptr<Channel>& channel, Client::Callback callback,
                         Duration timeout) {
  const auto confirmation = std::make_shared<Outcome>(timeout);
  channel->confirmation = confirmation;
  if (callback) channel->callback = std::make_shared<const Client::Callback>(std::move(callback));
  {
    const Lock lock(mutex_);
    if (refusal_) throw Error(*refusal_);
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
    free_room(cursor.cost());
    channel.inbox.pop_front();
  }
  return message;
}

void Subscriptions::cancel(Channel& channel) {
  std::shared_ptr<const Client::Callback> callback;  // Outlives the lock.
  Lock lock(mutex_);
  channel.cancelled = true;
  if (const auto entry = channels_.find(channel.number);
      entry != channels_.end() && entry->second.get() == &channel) {
    if (!channel.end && !draining_) send_unsubscribe(channel.number);
    if (channel.is_consumer()) withdraw_jobs(&channel);
    end(channel, {Error::kClosed, "the subscription was cancelled"});
    for (const Cursor& cursor : channel.inbox) free_room(cursor.cost());
    channel.inbox.clear();
    callback = std::move(channel.callback);
    channels_.erase(entry);
  }
  if (!in_callback()) progress_.wait(lock, [&] { return running_ != &channel; });
}

std::optional<Error> Subscriptions::end_of(const Channel& channel) const {
  const Lock lock(mutex_);
  return channel.end;
}

void Subscriptions::abandon() {
  std::vector<std::shared_ptr<const Client::Callback>> callbacks;  // They outlive the lock.
  const Lock lock(mutex_);
  if (!refusal_) refusal_ = closed_error();
  for (const auto& [number, channel] : channels_) {
    channel->cancelled = true;
    callbacks.push_back(std::move(channel->callback));
    if (!channel->end && !draining_) send_unsubscribe(number);
    end(*channel, *refusal_);
  }
  withdraw_jobs();
}

bool Subscriptions::drain(Deadline deadline) {
  Lock lock(mutex_);
  if (!refusal_) refusal_ = closed_error();
  if (!std::exchange(draining_, true)) {
    for (const auto& [number, channel] : channels_) {
      if (!connected_) end(*channel, *refusal_);
      if (!channel->end) send_unsubscribe(number);
    }
    withdraw_jobs();
  }
  const auto is_messages = [](const Task& task) { return std::holds_alternative<Messages>(task); };
  return progress_.wait_until(lock, deadline, [&] {
    return live_ == 0 &&
           (in_callback() || (running_ == nullptr && std::ranges::none_of(tasks_, is_messages)));
  });
}

bool Subscriptions::is_connected() const {
  const Lock lock(mutex_);
  return connected_;
}

void Subscriptions::send_subscribe(const Channel& channel) {
  if (!connected_) return;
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
    if (channel.bookmark) channel.bookmark->fill(subscribe);
  }
  if (channel.is_consumer() || channel.bookmark) undecided_[channel.number] = false;
  wire::append_frame(frame, frames_);
  doorbell_->ring();
}

void Subscriptions::send_unsubscribe(std::uint32_t number) {
  if (!connected_) return;
  if (const auto waiting = undecided_.find(number); waiting != undecided_.end()) {
    waiting->second = true;
    return;
  }
  v1::ClientFrame frame;
  frame.mutable_unsubscribe()->set_subscription(number);
  wire::append_frame(frame, frames_);
  doorbell_->ring();
}

void Subscriptions::give_back(const Claim& job) {
  if (!connected_ || job.connection != connection_) return;
  returns_.add(job.id, {v1::Settle::RETURN});
  doorbell_->ring();
}

void Subscriptions::withdraw_jobs(const Channel* only) {
  const auto is_meant = [&](const Channel& channel) {
    return channel.is_consumer() && (only == nullptr || &channel == only);
  };
  const auto withdraw = [&](const Cursor& job) {
    give_back(job.batch().job);
    free_room(job.cost());
  };
  std::erase_if(tasks_, [&](const Task& task) {
    const auto* messages = std::get_if<Messages>(&task);
    if (messages == nullptr || !is_meant(*messages->channel)) return false;
    withdraw(messages->cursor);
    return true;
  });
  for (const auto& [number, channel] : channels_) {
    if (!is_meant(*channel)) continue;
    std::ranges::for_each(channel->inbox, withdraw);
    channel->inbox.clear();
  }
  progress_.notify_all();
}

void Subscriptions::end(Channel& channel, const Error& reason) {
  if (channel.end) return;
  channel.end = reason;
  --live_;
  if (channel.confirmation) std::exchange(channel.confirmation, nullptr)->settle(reason);
  channel.inbox_changed.notify_all();
  progress_.notify_all();
}

void Subscriptions::free_room(std::size_t cost) {
  buffered_ -= static_cast<std::int64_t>(cost);
  if (window_to_grant() > 0) doorbell_->ring();
}

// While draining, the rest is finite, and has to get past full inboxes.
std::int64_t Subscriptions::window_to_grant() const {
  const std::int64_t room = draining_ ? kLargestWindow : capacity_ - buffered_;
  const std::int64_t grant = std::min(room, kLargestWindow) - window_;
  return connected_ && grant > std::min(capacity_, kLargestWindow) / 8 ? grant : 0;
}

}  // namespace holler::detail
