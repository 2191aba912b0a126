#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "broker/protocols/amqp/channel/channel_context.h"
#include "broker/protocols/amqp/channel/partial_body.h"
#include "broker/protocols/amqp/codec/metadata.h"

namespace holler::amqp {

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
