#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/topic/topic.h"
#include "broker/protocols/amqp/channel/channel_context.h"
#include "broker/protocols/amqp/channel/partial_body.h"
#include "broker/protocols/amqp/codec/properties.h"

namespace holler::amqp {

// Everything about a published message but its body. Consecutive messages with the same exchange,
// key and properties share one, so that the properties are decoded and checked once.
struct Metadata {
  engine::ScopeId channel = 0;
  std::string sent_properties;
  std::shared_ptr<const core::MessageOptions> options;  // With the envelope.
  std::string topic;    // Set only for amq.topic and for direct replies.
  std::string headers;  // The properties, as other protocols see them.
  std::string reply;    // The reply topic.
  std::vector<std::string> cc_keys;
  std::string reply_queue;              // Its reply_to, if the publisher has no right to that name.
  bool has_properties_in_body = false;  // See wrap_reply().
  std::size_t bytes = 0;                // Of all its strings.

  bool is_direct_reply() const { return core::is_internal(topic); }
  const core::Envelope& envelope() const { return *options->envelope; }
};

struct IncomingMessage {
  std::shared_ptr<const Metadata> metadata;
  bool mandatory = false;
  PartialBody earlier_parts;
  std::string_view last_part;  // Points into the frame that has completed the message.

  std::size_t body_size() const { return earlier_parts.size() + last_part.size(); }
  std::string take_body() { return earlier_parts.take(last_part); }
};

// Builds a message from its frames (basic.publish, a content header and the body), and checks it.
class MessageAssembler {
 public:
  // `reply_topic` is that of the channel's direct reply-to consumer, or empty while it has none.
  MessageAssembler(const ChannelContext& channel, const std::string& reply_topic)
      : channel_(channel), reply_topic_(reply_topic) {}

  Failure run(const BasicPublish& method);
  Failure on_header(std::string_view payload);
  Failure on_body(std::string_view part);
  bool expects_content() const { return expected_ != FrameType::kMethod; }
  // Complete after the header or body frame that makes expects_content() false.
  IncomingMessage& message() { return message_; }
  std::size_t memory_used() const {
    return expected_ == FrameType::kBody
               ? message_.metadata->bytes + message_.earlier_parts.memory_used()
               : 0;
  }

 private:
  Failure read_metadata(std::string_view sent_properties);
  Failure read_reply_to(Properties& properties, std::string& buffer, Metadata& metadata) const;

  const ChannelContext& channel_;
  std::shared_ptr<const Metadata>& last_metadata_ = channel_.connection.batcher.last_metadata;
  const std::string& reply_topic_;
  FrameType expected_ = FrameType::kMethod;
  std::string exchange_;
  std::string key_;
  std::size_t body_size_ = 0;
  IncomingMessage message_;
};

}  // namespace holler::amqp
