#include "broker/protocols/amqp/crossing.h"

#include <algorithm>
#include <array>

#include "broker/core/text.h"
#include "broker/core/topic.h"
#include "broker/protocols/amqp/table.h"

namespace holler::amqp {
namespace {

struct Twin {
  std::string_view header;
  std::optional<std::string_view> Properties::* property;
};

constexpr auto kTwins = std::to_array<Twin>({
    {"content-type", &Properties::content_type},
    {"content-encoding", &Properties::content_encoding},
    {"correlation-id", &Properties::correlation_id},
});

constexpr std::string_view kToAmqp = "amq.rabbitmq.reply-to.";
constexpr std::string_view kToOthers = "amq.rabbitmq.reply-to.holler.";

// It is no valid topic, so no other protocol's client can make up properties such as the user id.
constexpr std::string_view kWrappedMark = core::kReplyPrefix;

}  // namespace

std::optional<ReplyAddress> ReplyAddress::parse(std::string_view key) {
  if (!key.starts_with(kToAmqp)) return std::nullopt;
  ReplyAddress address{std::string(core::kReplyPrefix), !key.starts_with(kToOthers)};
  address.topic.append(key.substr((address.speaks_amqp ? kToAmqp : kToOthers).size()));
  if (core::check_topic(address.topic)) return std::nullopt;
  return address;
}

std::string ReplyAddress::key() const {
  return std::string(speaks_amqp ? kToAmqp : kToOthers).append(topic, core::kReplyPrefix.size());
}

std::string to_headers(const Properties& properties) {
  std::string headers;
  for (const auto& [name, property] : kTwins) {
    if (properties.*property) core::append_header(headers, {name, *(properties.*property)});
  }
  for (std::string_view table = properties.headers.value_or(""); !table.empty();) {
    const Field field = take_field(table);
    if (const auto text = field.value.show()) core::append_header(headers, {field.name, *text});
  }
  return headers;
}

std::string to_properties(const core::Message& message) {
  Properties properties;
  TableWriter table;
  for (std::string_view rest = message.headers; !rest.empty();) {
    const core::Header header = core::take_header(rest);
    const auto* twin = std::ranges::find_if(kTwins, [&](const Twin& each) {
      return core::equal_ignoring_case(each.header, header.name) && !(properties.*each.property);
    });
    if (twin != kTwins.end() && header.value.size() <= kMaxShortString) {
      properties.*twin->property = header.value;
    } else {
      table.text(header.name, header.value);
    }
  }
  if (!table.bytes().empty()) properties.headers = table.bytes();
  std::string reply_to(message.reply);
  if (reply_to.starts_with(core::kReplyPrefix)) reply_to = ReplyAddress{reply_to}.key();
  if (!reply_to.empty()) properties.reply_to = reply_to;
  std::string bytes;
  append_properties(bytes, properties);
  return bytes;
}

core::Refusal wrap_reply(std::string_view properties, std::string& headers, std::string& reply) {
  reply = kWrappedMark;
  headers.clear();
  return core::append_header(headers, {"amqp-properties", properties});
}

std::string unwrap_reply(const core::Message& message) {
  if (message.reply != kWrappedMark) return to_properties(message);
  std::string_view headers = message.headers;
  return std::string(core::take_header(headers).value);
}

}  // namespace holler::amqp
