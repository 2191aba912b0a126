// The table of subscriptions, and its traffic with the broker. callbacks.cpp has the rest.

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

std::shared_ptr<Channel> Subscriptions::open(std::string_view pattern, Client::Callback callback,
                                             Duration timeout) {
  const auto confirmation = std::make_shared<Outcome>(timeout);
  auto channel = std::make_shared<Channel>();
  channel->pattern = pattern;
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
  return channel;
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
    if (!channel.end && !draining_) send_unsubscribe(channel);
    end(channel, {Error::kClosed, "the subscription was cancelled"});
    for (const Cursor& cursor : channel.inbox) free_room(cursor.cost());
    channel.inbox.clear();
    callback = std::move(channel.callback);
    channels_.erase(entry);
  }
  if (!in_callback()) progress_.wait(lock, [&] { return running_ != &channel; });
}

void Subscriptions::abandon() {
  std::vector<std::shared_ptr<const Client::Callback>> callbacks;  // They outlive the lock.
  const Lock lock(mutex_);
  if (!refusal_) refusal_ = closed_error();
  for (const auto& [number, channel] : channels_) {
    channel->cancelled = true;
    callbacks.push_back(std::move(channel->callback));
    if (!channel->end && !draining_) send_unsubscribe(*channel);
    end(*channel, *refusal_);
  }
}

bool Subscriptions::drain(Deadline deadline) {
  Lock lock(mutex_);
  if (!refusal_) refusal_ = closed_error();
  if (!std::exchange(draining_, true)) {
    for (const auto& [number, channel] : channels_) {
      if (!connected_) end(*channel, *refusal_);
      if (!channel->end) send_unsubscribe(*channel);
    }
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
  v1::Subscribe& subscribe = *frame.mutable_subscribe();
  subscribe.set_id(kSubscribeId | channel.number);
  subscribe.set_subscription(channel.number);
  subscribe.set_pattern(channel.pattern);
  wire::append_frame(frame, frames_);
  doorbell_->ring();
}

void Subscriptions::send_unsubscribe(const Channel& channel) {
  if (!connected_) return;
  v1::ClientFrame frame;
  frame.mutable_unsubscribe()->set_subscription(channel.number);
  wire::append_frame(frame, frames_);
  doorbell_->ring();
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

std::size_t Subscriptions::on_connected() {
  const Lock lock(mutex_);
  connected_ = true;
  window_ = kFirstWindow;
  for (const auto& [number, channel] : channels_) {
    if (!channel->end) send_subscribe(*channel);
  }
  return live_;
}

void Subscriptions::take_frames(std::string& out) {
  const Lock lock(mutex_);
  out += frames_;
  frames_.clear();
  if (const std::int64_t grant = window_to_grant(); grant > 0) {
    v1::ClientFrame frame;
    frame.mutable_window()->set_bytes(static_cast<std::uint32_t>(grant));
    wire::append_frame(frame, out);
    window_ += grant;
  }
}

void Subscriptions::on_result(const v1::Result& result) {
  Lock lock(mutex_);
  const auto found = channels_.find(static_cast<std::uint32_t>(result.id()));
  if (found == channels_.end()) return;
  Channel& channel = *found->second;
  if (channel.confirmation) {
    if (result.has_error()) {
      end(channel, to_error(result.error()));
    } else {
      std::exchange(channel.confirmation, nullptr)->settle({});
    }
  } else if (result.has_error()) {
    const Error error(result.error().code(), "the subscription to " + channel.pattern +
                                                 " was not restored: " + result.error().text());
    end(channel, error);
    lock.unlock();
    report(error);
  }
}

void Subscriptions::on_delivery(v1::Delivery& delivery, std::size_t wire_size) {
  const Lock lock(mutex_);
  window_ -= static_cast<std::int64_t>(wire_size);
  const auto found = channels_.find(delivery.subscription());
  if (found == channels_.end() || found->second->end) return;
  Channel& channel = *found->second;
  for (v1::Batch& batch : *delivery.mutable_batches()) {
    Cursor cursor(batch);
    buffered_ += static_cast<std::int64_t>(cursor.cost());
    if (channel.callback) {
      tasks_.emplace_back(Messages{found->second, std::move(cursor)});
    } else {
      if (channel.inbox.empty()) channel.inbox_changed.notify_all();
      channel.inbox.push_back(std::move(cursor));
    }
  }
  if (delivery.ended()) end(channel, closed_error());
}

void Subscriptions::on_disconnected() {
  const Lock lock(mutex_);
  connected_ = false;
  frames_.clear();
  for (const auto& [number, channel] : channels_) {
    if (!channel->end && !channel->confirmation) ++channel->gaps;
    if (draining_) end(*channel, closed_error());
  }
}

void Subscriptions::on_closed(const Error& reason) {
  const Lock lock(mutex_);
  if (!refusal_) refusal_ = reason;
  for (const auto& [number, channel] : channels_) end(*channel, reason);
}

}  // namespace holler::detail
