#include "holler/subscription.h"

#include "client/src/receive/subscriptions.h"

namespace holler {

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  if (this != &other) {
    cancel();
    owner_ = std::move(other.owner_);
    channel_ = std::move(other.channel_);
  }
  return *this;
}

void Subscription::cancel() noexcept {
  // Copied, because cancelling destroys the callback, which may own this handle.
  const auto owner = owner_;
  const auto channel = channel_;
  if (channel) owner->cancel(*channel);
}

std::uint64_t Subscription::gaps() const noexcept { return channel_ ? channel_->gaps.load() : 0; }

std::optional<Error> Subscription::end_reason() const {
  if (!channel_) return Error(Error::kClosed, "this handle has no subscription");
  return owner_->end_reason(*channel_);
}

std::optional<Message> Inbox::next(Duration timeout) {
  if (!subscription_.channel_) throw Error(Error::kClosed, "this inbox has no subscription");
  return subscription_.owner_->pull(*subscription_.channel_, timeout);
}

}  // namespace holler
