#include "broker/protocols/amqp/codec/translation.h"

#include <algorithm>
#include <array>

#include "broker/core/limits.h"
#include "broker/core/text/text.h"
#include "broker/core/text/units.h"
#include "broker/core/topic/topic.h"
#include "broker/protocols/amqp/codec/omitted_headers.h"
#include "broker/protocols/amqp/codec/table.h"

namespace holler::amqp {
namespace {

struct MappedProperty {
  std::string_view header;
  std::optional<std::string_view> Properties::* property;
};

constexpr auto kMappedBothWays = std::to_array<MappedProperty>({
    {"content-type", &Properties::content_type},
    {"content-encoding", &Properties::content_encoding},
    {"correlation-id", &Properties::correlation_id},
});

// The prefix keeps these apart from the publisher's own headers.
constexpr auto kMappedFromAmqpOnly = std::to_array<MappedProperty>({
    {"amqp-message-id", &Properties::message_id},
    {"amqp-type", &Properties::type},
    {"amqp-user-id", &Properties::user_id},
    {"amqp-app-id", &Properties::app_id},
    {"amqp-cluster-id", &Properties::cluster_id},
});

constexpr std::string_view kAmqpReplyPrefix = "amq.rabbitmq.reply-to.";
constexpr std::string_view kOtherReplyPrefix = "amq.rabbitmq.reply-to.holler.";

// The reply topic that marks a message as made by wrap_reply(). It is not a valid topic, so clients
// of other protocols cannot forge properties such as the user id.
constexpr std::string_view kWrappedMark = core::kReplyPrefix;
constexpr std::string_view kWrappedProperties = "amqp-properties";
constexpr std::string_view kWrappedSize = "amqp-properties-size";

// Makes headers of at most `max` bytes.
std::string headers_within(std::size_t max, const Properties& properties, OmittedHeaders& omitted) {
  std::string headers;
  const auto add = [&](std::string_view name, std::string_view value) {
    const std::size_t before = headers.size();
    if (!core::append_header(headers, {name, value}) && headers.size() <= max) return;
    headers.resize(before);
    omitted.add(name);
  };
  for (const auto& [name, property] : kMappedBothWays) {
    if (properties.*property) add(name, *(properties.*property));
  }
  for (std::string_view table = properties.headers.value_or(""); !table.empty();) {
    const auto [name, value] = take_field(table);
    if (name == "BCC") continue;
    if (name == OmittedHeaders::kName) {
      omitted.add(value.text().value_or(name));
    } else if (const auto text = value.show(); text || value.type == 'V') {
      add(name, text ? std::string_view(*text) : "");
    } else {
      omitted.add(name);
    }
  }
  for (const auto& [name, property] : kMappedFromAmqpOnly) {
    if (properties.*property) add(name, *(properties.*property));
  }
  if (properties.timestamp) add("amqp-timestamp", std::to_string(*properties.timestamp));
  // A direct reply's address is the message's reply topic.
  if (properties.reply_to && !ReplyAddress::parse(*properties.reply_to)) {
    add("amqp-reply-to", *properties.reply_to);
  }
  return headers;
}

}  // namespace

std::optional<ReplyAddress> ReplyAddress::parse(std::string_view key) {
  if (!key.starts_with(kAmqpReplyPrefix)) return std::nullopt;
  ReplyAddress address{std::string(core::kReplyPrefix), !key.starts_with(kOtherReplyPrefix)};
  address.topic.append(
      key.substr((address.is_amqp_client ? kAmqpReplyPrefix : kOtherReplyPrefix).size()));
  if (core::check_topic(address.topic)) return std::nullopt;
  return address;
}

std::string ReplyAddress::key() const {
  return std::string(is_amqp_client ? kAmqpReplyPrefix : kOtherReplyPrefix)
      .append(topic, core::kReplyPrefix.size());
}

std::string to_headers(const Properties& properties) {
  OmittedHeaders omitted;
  std::string headers = headers_within(core::kMaxHeadersSize, properties, omitted);
  if (omitted.empty()) return headers;
  constexpr std::size_t kMaxOtherHeaders = core::kMaxHeadersSize - OmittedHeaders::kMaxSize;
  if (headers.size() > kMaxOtherHeaders) {
    omitted = {};
    headers = headers_within(kMaxOtherHeaders, properties, omitted);
  }
  core::append_header(headers, {OmittedHeaders::kName, omitted.value()});
  return headers;
}

std::string to_properties(const core::Message& message) {
  Properties properties;
  TableWriter table;
  for (std::string_view rest = message.headers; !rest.empty();) {
    const core::Header header = core::take_header(rest);
    const auto* mapped = std::ranges::find_if(kMappedBothWays, [&](const MappedProperty& each) {
      return core::equal_ignoring_case(each.header, header.name) && !(properties.*each.property);
    });
    if (mapped != kMappedBothWays.end() && header.value.size() <= kMaxShortString) {
      properties.*mapped->property = header.value;
    } else {
      table.text(header.name, header.value);
    }
  }
  if (!table.bytes().empty()) properties.headers = table.bytes();
  std::string reply_to(message.reply);
  if (reply_to.starts_with(core::kReplyPrefix)) reply_to = ReplyAddress{reply_to}.key();
  if (!reply_to.empty()) properties.reply_to = reply_to;
  return encode_properties(properties);
}

bool wrap_reply(std::string_view properties, std::string& headers, std::string& reply) {
  reply = kWrappedMark;
  headers.clear();
  if (!core::append_header(headers, {kWrappedProperties, properties})) return false;
  core::append_header(headers, {kWrappedSize, std::to_string(properties.size())});
  return true;
}

Reply unwrap_reply(const core::Message& message) {
  std::string_view headers = message.headers;
  if (message.reply != kWrappedMark || headers.empty()) {
    return {to_properties(message), message.payload};
  }
  const auto [name, value] = core::take_header(headers);
  if (name == kWrappedProperties) return {std::string(value), message.payload};
  const std::string_view properties =
      message.payload.substr(0, core::parse_number(value).value_or(0));
  return {std::string(properties), message.payload.substr(properties.size())};
}

}  // namespace holler::amqp
