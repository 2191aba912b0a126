#include "broker/protocols/amqp/codec/metadata.h"

#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/engine/api/names.h"
#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/translation.h"

namespace holler::amqp {
namespace {

// Sets the topic if the message is for one, which includes a direct reply.
void choose_topic(const core::Envelope& envelope, Metadata& metadata) {
  if (envelope.exchange == core::kTopicExchange) {
    if (engine::is_public_topic(envelope.key)) metadata.topic = envelope.key;
    return;
  }
  const auto address = envelope.exchange.empty() ? ReplyAddress::parse(envelope.key) : std::nullopt;
  if (!address) return;
  metadata.topic = address->topic;
  if (!address->is_amqp_client) return;
  metadata.has_properties_in_body =
      wrap_reply(envelope.properties, metadata.headers, metadata.reply);
}

std::size_t bytes_of(const Metadata& metadata) {
  std::size_t bytes = metadata.sent_properties.size() + metadata.envelope().size() +
                      metadata.topic.size() + metadata.headers.size() + metadata.reply.size() +
                      metadata.reply_queue.size();
  for (const std::string& key : metadata.cc_keys) bytes += sizeof(std::string) + key.size();
  return bytes;
}

// May make `properties` point into `buffer`.
Failure read_reply_to(const Sender& sender, Properties& properties, std::string& buffer,
                      Metadata& metadata) {
  if (!properties.reply_to) return std::nullopt;
  if (properties.reply_to == kDirectReplyTo) {
    if (sender.reply_topic.empty()) {
      return Error{kPreconditionFailed, "fast reply consumer does not exist"};
    }
    properties.reply_to = buffer =
        ReplyAddress{std::string(sender.reply_topic), /*is_amqp_client=*/true}.key();
  }
  if (auto address = ReplyAddress::parse(*properties.reply_to)) {
    metadata.reply = std::move(address->topic);
  } else if (!properties.reply_to->starts_with(engine::kReservedPrefix) &&
             !sender.rights.may_send_to(engine::shown_name(*properties.reply_to))) {
    // The engine refuses the message if such a queue exists. Otherwise the publisher could make a
    // service write to a queue that it may not write to itself.
    metadata.reply_queue = *properties.reply_to;
  }
  return std::nullopt;
}

}  // namespace

Failure read_message(const Sender& sender, std::string_view exchange, std::string_view key,
                     Properties properties, Metadata& metadata) {
  if (properties.user_id && *properties.user_id != sender.login) {
    return Error{kPreconditionFailed,
                 fmt::format("user_id property set to {} but authenticated user was {}",
                             core::quote(*properties.user_id), core::quote(sender.login))};
  }
  auto options = std::make_shared<core::MessageOptions>();
  core::Envelope* envelope = &options->envelope.emplace();
  envelope->exchange = exchange;
  envelope->key = key;
  envelope->priority = properties.priority.value_or(0);
  Failure failure;
  std::string reply_to;
  if (properties.expiration) {
    failure = read_expiration(*properties.expiration, envelope->expiration);
  }
  if (!failure) failure = read_reply_to(sender, properties, reply_to, metadata);
  if (!failure) failure = read_cc_keys(properties.headers.value_or(""), metadata.cc_keys);
  std::optional<std::string> other_headers;
  if (!failure) failure = read_options(properties.headers.value_or(""), *options, other_headers);
  if (failure) return failure;
  // A consumer that published the message again would have it taken for a repeat.
  if (other_headers) properties.headers = *other_headers;
  envelope->properties = encode_properties(properties, metadata.sent_properties.size());
  metadata.headers = to_headers(properties);
  choose_topic(*envelope, metadata);
  metadata.options = std::move(options);
  metadata.bytes = bytes_of(metadata);
  return std::nullopt;
}

}  // namespace holler::amqp
