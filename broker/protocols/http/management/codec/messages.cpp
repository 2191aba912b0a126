#include "broker/protocols/http/management/codec/messages.h"

#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/amqp/codec/delivery_headers.h"
#include "broker/protocols/amqp/codec/properties.h"
#include "broker/protocols/amqp/codec/wire.h"
#include "broker/protocols/http/codec/encodings.h"
#include "broker/protocols/http/management/codec/tables.h"

namespace holler::http::management {
namespace {

using amqp::Properties;

// What fits into one frame of the size that AMQP clients usually ask for.
constexpr std::size_t kMaxPropertiesSize = 127 * core::kKiB;

struct TextProperty {
  std::string_view name;
  std::optional<std::string_view> Properties::* field;
};

constexpr auto kTextProperties = std::to_array<TextProperty>({
    {"content_type", &Properties::content_type},
    {"content_encoding", &Properties::content_encoding},
    {"correlation_id", &Properties::correlation_id},
    {"reply_to", &Properties::reply_to},
    {"expiration", &Properties::expiration},
    {"message_id", &Properties::message_id},
    {"type", &Properties::type},
    {"user_id", &Properties::user_id},
    {"app_id", &Properties::app_id},
    {"cluster_id", &Properties::cluster_id},
});

std::string read_properties(const Tree& object) {
  if (!object.empty() && !object.is_object()) reject("properties takes a JSON object");
  Properties properties;
  for (const auto& [name, field] : kTextProperties) {
    properties.*field = text_in(object, name);
    if ((properties.*field).value_or("").size() > amqp::kMaxShortString)
      reject(std::string(name) + " takes up to 255 bytes");
  }
  const std::string headers = to_table(member(object, "headers"));
  if (!headers.empty()) properties.headers = headers;
  if (const auto mode = number_in(object, "delivery_mode", UINT8_MAX))
    properties.delivery_mode = static_cast<std::uint8_t>(*mode);
  if (const auto priority = number_in(object, "priority", UINT8_MAX))
    properties.priority = static_cast<std::uint8_t>(*priority);
  properties.timestamp = number_in(object, "timestamp");
  return amqp::encode_properties(properties);
}

std::string properties_in(const Tree& body) {
  std::optional<std::string> exact = exact_in(body, "properties");
  Properties decoded;
  if (exact && !amqp::decode_properties(*exact, decoded)) reject("properties_base64 is malformed");
  std::string bytes = exact ? std::move(*exact) : read_properties(member(body, "properties"));
  if (bytes.size() > kMaxPropertiesSize)
    reject("the properties may have " + core::format_size(kMaxPropertiesSize));
  return bytes;
}

Tree describe_properties(std::string_view bytes) {
  Tree object = Tree::object();
  Properties properties;
  if (!amqp::decode_properties(bytes, properties)) return object;
  for (const auto& [name, field] : kTextProperties) {
    if (const auto& text = properties.*field) object.emplace(name, *text);
  }
  if (properties.headers) object["headers"] = from_table(*properties.headers);
  if (properties.delivery_mode) object["delivery_mode"] = *properties.delivery_mode;
  if (properties.priority) object["priority"] = *properties.priority;
  if (properties.timestamp) object["timestamp"] = *properties.timestamp;
  return object;
}

// Escapes can make text six times as long, where base64 adds a third.
bool suits_a_string(std::string_view payload) {
  const std::optional<std::size_t> size = escaped_size(payload);
  return size && *size <= payload.size() + payload.size() / 2 + core::kKiB;
}

}  // namespace

Publication read_publication(const Tree& body) {
  Publication message{name_in(body, "routing_key"), properties_in(body)};
  const auto payload = text_in(body, "payload");
  if (!payload) reject("payload is missing");
  const std::string encoding = name_in(body, "payload_encoding", "string");
  if (encoding != "string" && encoding != "base64")
    reject("payload_encoding takes string or base64");
  auto bytes = encoding == "string" ? std::optional<std::string>(*payload) : from_base64(*payload);
  if (!bytes) reject("the payload is not base64");
  message.payload = std::move(*bytes);
  return message;
}

GetOptions read_get_options(const Tree& body) {
  GetOptions options{.count = number_in(body, "count").value_or(1),
                     .truncate = number_in(body, "truncate").value_or(SIZE_MAX)};
  const std::string mode = name_in(body, "ackmode");
  if (mode == "ack_requeue_false") {
    options.action = engine::Settle::Action::kAck;
  } else if (mode == "reject_requeue_false") {
    options.action = engine::Settle::Action::kDeadLetter;
  } else if (mode != "ack_requeue_true" && mode != "reject_requeue_true") {
    reject(
        "ackmode takes ack_requeue_true, ack_requeue_false, reject_requeue_true or "
        "reject_requeue_false");
  }
  const std::string encoding = name_in(body, "encoding", "auto");
  if (encoding != "auto" && encoding != "base64") reject("encoding takes auto or base64");
  options.wants_base64 = encoding == "base64";
  return options;
}

Tree describe_message(const engine::JobDelivery& job, const GetOptions& options) {
  const std::string_view payload =
      std::string_view(job.message.payload).substr(0, options.truncate);
  const bool is_text = !options.wants_base64 && suits_a_string(payload);
  std::string buffer;
  const std::string properties(amqp::without_bcc(amqp::properties_of(job, buffer)));
  Tree message{{"payload_bytes", job.message.payload.size()},
               {"redelivered", job.attempt > 1},
               {"message_count", job.remaining},
               {"payload_encoding", is_text ? "string" : "base64"}};
  message["payload"] = is_text ? std::string(payload) : to_base64(payload);
  put_name(message, "exchange", job.message.exchange());
  put_name(message, "routing_key", job.message.routing_key());
  message["properties"] = describe_properties(properties);
  put_exact(message, "properties", properties);
  return message;
}

}  // namespace holler::http::management
