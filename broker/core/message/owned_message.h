#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/message/message.h"
#include "broker/core/text/units.h"

namespace holler::core {

using Time = std::chrono::sys_time<Duration>;

constexpr std::string_view kTopicExchange = "amq.topic";  // The topics, as an exchange.

// The times that one queue gave a message to its dead-letter exchange for one reason.
struct Death {
  enum class Reason : std::uint8_t { kRejected, kExpired, kTooMany, kOutOfAttempts };

  std::string queue;
  Reason reason = Reason::kRejected;
  std::uint64_t count = 1;
  bool is_first = false;  // The message's first death was of this kind.
  // These are from the first of those times.
  Time time;
  std::string exchange;
  std::string key;
  std::optional<Duration> expiration;

  bool operator==(const Death&) const = default;
};

// How a message came by an exchange. Messages that are alike in all this may share one.
struct Envelope {
  std::string exchange;
  std::string key;                     // Any bytes.
  std::string properties;              // Opaque.
  std::optional<Duration> expiration;  // From joining a queue. A death takes it away.
  std::uint8_t priority = 0;
  std::vector<Death> deaths;  // The latest first.

  std::size_t size() const {
    std::size_t all = exchange.size() + key.size() + properties.size();
    for (const Death& death : deaths) {
      all += 32 + death.queue.size() + death.exchange.size() + death.key.size();
    }
    return all;
  }
  bool operator==(const Envelope&) const = default;
};

// A message that owns its bytes. To a store, all but the topic is opaque.
struct OwnedMessage {
  std::string topic;  // Always a valid one: a key that is none is escaped.
  std::string payload;
  std::string headers;
  std::string reply;
  std::shared_ptr<const Envelope> envelope;  // Null if it was simply published to its topic.

  std::string_view exchange() const { return envelope ? envelope->exchange : kTopicExchange; }
  std::string_view key() const { return envelope ? envelope->key : topic; }
  core::Message message() const { return {payload, headers, reply}; }
  std::size_t size() const {
    return topic.size() + payload.size() + headers.size() + reply.size() +
           (envelope ? envelope->size() : 0);
  }
  bool operator==(const OwnedMessage& other) const {
    return topic == other.topic && payload == other.payload && headers == other.headers &&
           reply == other.reply &&
           (envelope && other.envelope ? *envelope == *other.envelope : envelope == other.envelope);
  }
};

}  // namespace holler::core
