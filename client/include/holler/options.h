#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "holler/error.h"
#include "holler/message.h"

namespace holler {

// A wait of 0 does not wait, and one of Duration::max() has no end.
using Duration = std::chrono::milliseconds;

// A change in the connection, after the first was made.
struct Event {
  enum class Kind {
    kDisconnected,  // Subscriptions miss whatever is published from now until kReconnected.
    kReconnected,   // Every subscription is in force again.
    kClosed,        // The last event: close() was called, or reconnection is off.
  };

  Kind kind;
  std::string url;              // Of the broker.
  std::optional<Error> reason;  // Why the connection broke, if it did.
};

struct Options {
  // Names the connection in the broker's log: up to 255 bytes of printable UTF-8.
  std::string name{};

  // For each name lookup, and for each address until its broker has answered.
  Duration connect_timeout = std::chrono::seconds(5);
  // The longest wait for room in the send buffer, and for the broker in subscribe(), flush(),
  // topics(), stats() and close().
  Duration timeout = std::chrono::seconds(10);
  // A broker that is silent for three of these is taken for gone. 0 turns heartbeats off.
  Duration heartbeat = std::chrono::seconds(5);

  // If false, a broken connection closes the client.
  bool reconnect = true;
  // The pause before each round of attempts is random, up to a bound that starts at the first of
  // these and doubles until it reaches the second.
  Duration reconnect_delay = std::chrono::milliseconds(250);
  Duration max_reconnect_delay = std::chrono::seconds(5);

  // Bytes that may wait to be sent, and bytes that may wait for callbacks and in inboxes. A message
  // of any size passes through an empty buffer.
  std::size_t send_buffer = std::size_t{8} << 20U;
  std::size_t receive_buffer = std::size_t{8} << 20U;

  // Both run on the callback thread, in order with the messages.
  std::function<void(const Event&)> on_event{};
  // For failures that have no caller to throw to: a publish() that was refused or whose outcome is
  // unknown, a subscription that could not be restored, an exception from another callback.
  std::function<void(const Error&)> on_error{};
};

struct PublishOptions {
  Headers headers{};
  std::string reply_topic{};
};

struct RequestOptions {
  // From the call to the answer. At most a day.
  Duration timeout = std::chrono::seconds(5);
  Headers headers{};
};

}  // namespace holler
