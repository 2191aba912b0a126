// The part of Subscriptions that the I/O thread runs.

#include "client/src/connection.h"
#include "client/src/subscriptions.h"

namespace holler::detail {
namespace {

// The broker's `cause`, saying what became of which channel.
Error fate_of(const Channel& channel, std::string_view fate, const v1::Error& cause) {
  std::string text = channel.is_consumer() ? "the consumer of " : "the subscription to ";
  text.append(channel.source).append(" ").append(fate).append(": ").append(cause.text());
  return {cause.code(), text};
}

}  // namespace

bool Subscriptions::on_connected(std::uint64_t connection) {
  const Lock lock(mutex_);
  connected_ = true;
  connection_ = connection;
  window_ = kFirstWindow;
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
  if (const std::int64_t grant = window_to_grant(); grant > 0) {
    v1::ClientFrame frame;
    frame.mutable_window()->set_bytes(static_cast<std::uint32_t>(grant));
    wire::append_frame(frame, out);
    window_ += grant;
  }
}

bool Subscriptions::on_result(const v1::Result& result) {
  const Lock lock(mutex_);
  const auto number = static_cast<std::uint32_t>(result.id());
  const auto undecided = undecided_.extract(number);
  const bool unwanted = undecided && undecided.mapped();
  if (unwanted && !result.has_error()) send_unsubscribe(number);

  if (const auto found = channels_.find(number); found != channels_.end() && !found->second->end) {
    Channel& channel = *found->second;
    // A caller that still waits is told instead.
    const bool resuming = channel.bookmark && !channel.confirmation;
    if (resuming && result.error().code() == Error::kGap && !unwanted) {
      note_gap(channel);
      channel.bookmark->fall_back();
      send_subscribe(channel);
      return false;
    }
    conclude(channel, result);
  }
  return restoring_.erase(number) > 0 && restoring_.empty();
}

void Subscriptions::conclude(Channel& channel, const v1::Result& result) {
  if (!result.has_error()) {
    if (channel.bookmark) channel.bookmark->on_subscribed(result);
    if (channel.confirmation) std::exchange(channel.confirmation, nullptr)->settle({});
  } else if (channel.confirmation) {
    end(channel, to_error(result.error()));
  } else {
    const Error error = fate_of(channel, "was not restored", result.error());
    end(channel, error);
    queue_error(error);
  }
}

void Subscriptions::on_delivery(v1::Delivery& delivery, std::size_t wire_size) {
  const Lock lock(mutex_);
  window_ -= static_cast<std::int64_t>(wire_size);
  const auto found = channels_.find(delivery.subscription());
  const bool is_live = found != channels_.end() && !found->second->end;
  for (v1::Job& job : *delivery.mutable_jobs()) {
    if (is_live && !draining_) {
      accept(found->second, Cursor(job, connection_));
    } else {
      give_back({job.id(), connection_});
    }
  }
  if (!is_live) return;

  Channel& channel = *found->second;
  if (delivery.gap()) note_gap(channel);
  for (v1::Batch& batch : *delivery.mutable_batches()) accept(found->second, batch);
  if (channel.bookmark) channel.bookmark->on_passed(delivery.resume_after());
  if (!delivery.ended()) return;
  if (draining_) {
    end(channel, closed_error());
  } else {
    const Error reason =
        delivery.has_error()
            ? fate_of(channel, "was ended", delivery.error())
            : Error(Error::kNoQueue, "the queue " + channel.source + " was dropped");
    withdraw_jobs(&channel);
    end(channel, reason);
    queue_error(reason);
  }
}

void Subscriptions::accept(const std::shared_ptr<Channel>& channel, v1::Batch& batch) {
  Cursor cursor(batch);
  if (auto& bookmark = channel->bookmark) {
    while (bookmark->has_seen(cursor.message())) {
      if (!cursor.advance()) return;
    }
    if (bookmark->note(cursor.batch())) note_gap(*channel);
  }
  accept(channel, std::move(cursor));
}

void Subscriptions::accept(const std::shared_ptr<Channel>& channel, Cursor cursor) {
  buffered_ += static_cast<std::int64_t>(cursor.cost());
  if (channel->callback) {
    tasks_.emplace_back(Messages{channel, std::move(cursor)});
  } else {
    if (channel->inbox.empty()) channel->inbox_changed.notify_all();
    channel->inbox.push_back(std::move(cursor));
  }
}

void Subscriptions::note_gap(Channel& channel) {
  ++channel.gaps;
  queue_error({Error::kGap, "the subscription to " + channel.source +
                                " may have missed messages, and goes on" +
                                (channel.bookmark ? " with those that are kept" : "")});
}

void Subscriptions::on_disconnected() {
  const Lock lock(mutex_);
  connected_ = false;
  frames_.clear();
  returns_.take();
  restoring_.clear();
  undecided_.clear();
  withdraw_jobs();
  for (const auto& [number, channel] : channels_) {
    if (channel->end) continue;
    if (channel->bookmark) {
      channel->bookmark->on_disconnected();
    } else if (!channel->confirmation && !channel->is_consumer()) {
      ++channel->gaps;
    }
    if (draining_) end(*channel, closed_error());
  }
}

void Subscriptions::on_closed(const Error& reason) {
  const Lock lock(mutex_);
  if (!refusal_) refusal_ = reason;
  for (const auto& [number, channel] : channels_) end(*channel, reason);
}

}  // namespace holler::detail
