#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/core/message/message.h"
#include "broker/protocols/amqp/codec/properties.h"

// Translates between AMQP's properties and the headers and reply topics of the other protocols.
namespace holler::amqp {

// RabbitMQ's direct reply-to: a client consumes from this pseudo-queue and names it as reply-to, to
// get replies without declaring a queue.
constexpr std::string_view kDirectReplyTo = "amq.rabbitmq.reply-to";

// A reply topic, written as a routing key of the default exchange.
struct ReplyAddress {
  std::string topic;
  bool is_amqp_client = false;  // The requester uses AMQP, so a reply keeps all its properties.

  // Empty unless `key` is such an address.
  static std::optional<ReplyAddress> parse(std::string_view key);
  std::string key() const;
};

// Converts properties to text headers, except those that only instruct the broker. Any that have no
// text form, or exceed Holler's limit on headers, are listed in `omitted-headers`.
std::string to_headers(const Properties& properties);

// The encoded properties for a message that was published through another protocol.
std::string to_properties(const core::Message& message);

// A direct reply is routed as a core::Message, which has no properties, so they are packed into a
// header. Returns true if they are too large for that: the caller must then prepend them to the
// body.
bool wrap_reply(std::string_view properties, std::string& headers, std::string& reply);

struct Reply {
  std::string properties;
  std::string_view body;
};
Reply unwrap_reply(const core::Message& message);

}  // namespace holler::amqp
