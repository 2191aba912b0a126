#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "broker/core/message/message.h"
#include "broker/protocols/amqp/properties.h"

// What a message keeps when it crosses between AMQP and the other protocols.
namespace holler::amqp {

// Consuming from this, and naming it as reply-to, gets replies with no queue.
constexpr std::string_view kDirectReplyTo = "amq.rabbitmq.reply-to";

// Where the replies to a reply topic are sent, through the default exchange.
struct ReplyAddress {
  std::string topic;
  bool speaks_amqp = false;  // Whoever waits there wants all properties.

  // Nothing unless `key` is such an address.
  static std::optional<ReplyAddress> parse(std::string_view key);
  std::string key() const;
};

// The headers and the properties, as text, but for those that only instruct the broker. What has no
// form as text, or no room within Holler's limit, is named in the header `omitted-headers`.
std::string to_headers(const Properties& properties);

// The properties, as bytes, of a message that has come by another protocol.
std::string to_properties(const core::Message& message);

// A direct reply is routed as a core::Message, which has no properties. These carry them in it.
// Properties that are too large for a header go before the body, which the result tells the caller
// to see to.
bool wrap_reply(std::string_view properties, std::string& headers, std::string& reply);

struct Reply {
  std::string properties;
  std::string_view body;
};
Reply unwrap_reply(const core::Message& message);

}  // namespace holler::amqp
