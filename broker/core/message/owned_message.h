#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "broker/core/message/message.h"
#include "broker/core/message/options.h"

namespace holler::core {

// A Message with its topic that owns its bytes, so that it can be stored or go to another thread.
struct OwnedMessage {
  std::string topic;  // Always valid: a routing key that is not a topic is escaped.
  std::string payload;
  std::string headers;
  std::string reply;
  std::shared_ptr<const MessageOptions> options;  // May be null. A store keeps only the envelope.
  std::string speaker;

  Message view() const { return {payload, headers, reply, options.get(), false, 0, speaker}; }
  // Null if it was published to a topic, and not to an exchange.
  const Envelope* envelope() const {
    return options && options->envelope ? &*options->envelope : nullptr;
  }
  bool wants_outcome() const { return options && options->wants_outcome; }
  std::string_view exchange() const {
    return envelope() != nullptr ? envelope()->exchange : kTopicExchange;
  }
  std::string_view routing_key() const { return envelope() != nullptr ? envelope()->key : topic; }
  std::size_t size() const {
    return topic.size() + payload.size() + headers.size() + reply.size() + speaker.size() +
           (envelope() != nullptr ? envelope()->size() : 0);
  }
  bool operator==(const OwnedMessage& other) const {
    return topic == other.topic && payload == other.payload && headers == other.headers &&
           reply == other.reply && speaker == other.speaker &&
           (options && other.options ? *options == *other.options : options == other.options);
  }
};

// Options that have nothing but an envelope.
inline std::shared_ptr<const MessageOptions> options_with(Envelope envelope) {
  return std::make_shared<MessageOptions>(MessageOptions{.envelope = std::move(envelope)});
}

}  // namespace holler::core
