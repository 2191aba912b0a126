#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "holler/future.h"
#include "holler/message.h"
#include "holler/options.h"

namespace holler {

namespace detail {
struct SubscriptionState;
class Subscriptions;
}  // namespace detail

// Keeps a subscription in force, and cancels it when destroyed or assigned to. It may outlive its
// client.
class [[nodiscard]] Subscription {
 public:
  Subscription() = default;
  Subscription(Subscription&& other) noexcept = default;
  Subscription& operator=(Subscription&& other) noexcept;
  ~Subscription() { cancel(); }

  // Drops the messages that were not handled yet; jobs are requeued without using up an attempt.
  // Once it returns, the callback does not start again. Any thread may call it, more than once.
  //
  // If the callback is running on another thread this waits for it, so hold no lock that the
  // callback needs. From inside a callback it does not wait.
  void cancel() noexcept;

  // The broker's answer to subscribe_async() or consume_async(), which has no timeout. A refusal
  // goes to on_error only if this has not been called.
  Future<void> ready() const;

  // How often it may have missed messages: each break in the connection or, if it started in
  // history, each `gap`.
  std::uint64_t gaps() const noexcept;

  // Why nothing more will arrive, such as `denied` or `closed`. Nothing while it is in force, or
  // waits for a reconnect.
  std::optional<Error> end_reason() const;

 private:
  friend class Client;
  friend class Inbox;

  std::shared_ptr<detail::Subscriptions> owner_;
  std::shared_ptr<detail::SubscriptionState> state_;
};

// A subscription whose messages wait until they are pulled. They count against the client's
// receive buffer: once that is full, all its subscriptions wait, and nothing is dropped.
class [[nodiscard]] Inbox {
 public:
  Inbox() = default;

  // The next message, or nothing if none came in time. Several threads may pull; each message goes
  // to one. Throws Error once the subscription has ended and its last message was taken.
  [[nodiscard]] std::optional<Message> next(Duration timeout);

  // As for Subscription. A next() that waits in another thread throws `closed`.
  void cancel() noexcept { subscription_.cancel(); }
  std::uint64_t gaps() const noexcept { return subscription_.gaps(); }

 private:
  friend class Client;
  explicit Inbox(Subscription subscription) : subscription_(std::move(subscription)) {}

  Subscription subscription_;
};

}  // namespace holler
