#include "holler/subscription.h"

#include "client/src/receive/subscriptions.h"

namespace holler {

Subscription& Subscription::operator=(Subscription&& other) noexcept {
  if (this != &other) {
    cancel();
    owner_ = std::move(other.owner_);
    state_ = std::move(other.state_);
  }
  return *this;
}

void Subscription::cancel() noexcept {
  // Copied, because cancelling destroys the callback, which may own this handle.
  const auto owner = owner_;
  const auto state = state_;
  if (state) owner->cancel(*state);
}

Future<void> Subscription::ready() const {
  if (!state_) throw Error(Error::kClosed, "this handle has no subscription");
  state_->ready->mark_observed();
  return Future<void>(state_->ready);
}

std::uint64_t Subscription::gaps() const noexcept { return state_ ? state_->gaps.load() : 0; }

std::optional<Error> Subscription::end_reason() const {
  if (!state_) return Error(Error::kClosed, "this handle has no subscription");
  return owner_->end_reason(*state_);
}

std::optional<Message> Inbox::next(Duration timeout) {
  if (!subscription_.state_) throw Error(Error::kClosed, "this inbox has no subscription");
  return subscription_.owner_->pull(*subscription_.state_, timeout);
}

}  // namespace holler
