#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/text/units.h"

namespace holler::core {

// The exchange that stands for the topics: its routing keys are topics.
constexpr std::string_view kTopicExchange = "amq.topic";

// The times that one queue passed a message to its dead-letter exchange for one reason.
struct Death {
  enum class Reason : std::uint8_t { kRejected, kExpired, kOverflow, kOutOfAttempts };

  std::string queue;
  Reason reason = Reason::kRejected;
  std::uint64_t count = 1;
  bool is_first = false;  // The message's very first death is among these.
  // The rest describes the first of those times.
  Time time;
  std::string exchange;
  std::string key;
  std::optional<Duration> expiration;

  bool operator==(const Death&) const = default;
};

// What a message carries if it was published to an exchange. It is stored with the message.
struct Envelope {
  std::string exchange;
  std::string key;                     // The routing key, which may be any bytes.
  std::string properties;              // Only the publisher's protocol can read these.
  std::optional<Duration> expiration;  // Counted from when it joins a queue.
  std::uint8_t priority = 0;
  std::vector<Death> deaths;  // The latest first.
  Duration delay{0};  // In its present queue. Its expiration and a queue's ttl count from its end.
  bool was_delayed = false;  // By an exchange, for this queue or an earlier one.

  std::size_t size() const {
    std::size_t all = exchange.size() + key.size() + properties.size();
    for (const Death& death : deaths) {
      all += 32 + death.queue.size() + death.exchange.size() + death.key.size();
    }
    return all;
  }
  bool operator==(const Envelope&) const = default;
};

// All that a publisher can say about a message besides its payload, headers and reply topic. Most
// messages have none, and messages with the same options may share one object.
struct MessageOptions {
  Duration delay{0};
  std::string id;   // A repeat of it is not stored again.
  std::string key;  // A queue runs jobs with the same key one at a time, in order.
  std::uint64_t priority = 0;
  std::optional<Envelope> envelope;
  bool requires_queue = false;  // It is refused if no queue takes it.
  bool wants_outcome = false;   // Its publisher is to be told where it was stored.

  // Also in the envelope, if it has one.
  void set_delay(Duration time) {
    delay = time;
    if (envelope) envelope->delay = time;
  }
  // If its publisher has asked for a longer delay, that stands.
  void delay_by_exchange(Duration time) {
    set_delay(std::max(delay, time));
    if (envelope) envelope->was_delayed |= time > Duration(0);
  }
  bool operator==(const MessageOptions&) const = default;
};

}  // namespace holler::core
