#include "broker/protocols/amqp/channel/message_assembler.h"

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

Error too_large(std::uint64_t size, std::size_t max) {
  return {kPreconditionFailed,
          fmt::format("message size {} is larger than configured max size {}; send it in parts, or "
                      "raise --max-payload",
                      size, max)};
}

}  // namespace

Failure MessageAssembler::run(const BasicPublish& method) {
  if (method.immediate) return Error{kNotImplemented, "immediate=true"};
  expected_ = FrameType::kHeader;
  message_.mandatory = method.mandatory;
  if (exchange_ != method.exchange) exchange_ = method.exchange;
  if (key_ != method.routing_key) key_ = method.routing_key;
  return std::nullopt;
}

Failure MessageAssembler::on_header(std::string_view payload) {
  ContentHeader header;
  if (expected_ != FrameType::kHeader || !decode_content_header(payload, header)) {
    return Error{kUnexpectedFrame, "a content header of class 60 follows each basic.publish"};
  }
  const std::size_t max = channel_.connection.session.broker().limits.max_payload;
  if (header.body_size > max) return too_large(header.body_size, max);
  const Metadata* last = last_metadata_.get();
  if (last == nullptr || last->channel != channel_.scope ||
      last->sent_properties != header.properties || last->envelope().key != key_ ||
      last->envelope().exchange != exchange_) {
    if (auto failure = read_metadata(header.properties)) return failure;
  }
  if (last_metadata_->has_properties_in_body) {
    const std::size_t size = header.body_size + last_metadata_->envelope().properties.size();
    if (size > max) return too_large(size, max);
  }
  message_.metadata = last_metadata_;
  message_.last_part = {};
  body_size_ = header.body_size;
  expected_ = body_size_ == 0 ? FrameType::kMethod : FrameType::kBody;
  return std::nullopt;
}

Failure MessageAssembler::on_body(std::string_view part) {
  if (expected_ != FrameType::kBody) {
    return Error{kUnexpectedFrame, "a body follows basic.publish and its content header"};
  }
  const std::size_t missing = body_size_ - message_.earlier_parts.size();
  if (part.size() > missing) {
    return Error{kFrameError, "a body is longer than its content header says"};
  }
  channel_.connection.session.flow().spend(part.size());
  if (part.size() < missing) {
    message_.earlier_parts.append(part);
  } else {
    message_.last_part = part;
    expected_ = FrameType::kMethod;
  }
  return std::nullopt;
}

Failure MessageAssembler::read_metadata(std::string_view sent_properties) {
  session::SessionContext& session = channel_.connection.session;
  session.flow().spend(16 * sent_properties.size());
  Properties properties;
  if (!decode_properties(sent_properties, properties)) return malformed_frame();
  const std::string& login =
      session.login().has_users() ? session.login().user()->name : channel_.connection.login;
  if (properties.user_id && *properties.user_id != login) {
    return Error{kPreconditionFailed,
                 fmt::format("user_id property set to {} but authenticated user was {}",
                             core::quote(*properties.user_id), core::quote(login))};
  }
  auto metadata = std::make_shared<Metadata>();
  auto options = std::make_shared<core::MessageOptions>();
  core::Envelope* envelope = &options->envelope.emplace();
  envelope->exchange = exchange_;
  envelope->key = key_;
  envelope->priority = properties.priority.value_or(0);
  Failure failure;
  std::string reply_to;
  if (properties.expiration) {
    failure = read_expiration(*properties.expiration, envelope->expiration);
  }
  if (!failure) failure = read_reply_to(properties, reply_to, *metadata);
  if (!failure) failure = read_cc_keys(properties.headers.value_or(""), metadata->cc_keys);
  std::optional<std::string> other_headers;
  if (!failure) failure = read_options(properties.headers.value_or(""), *options, other_headers);
  if (failure) return failure;
  // A consumer that published the message again would have it taken for a repeat.
  if (other_headers) properties.headers = *other_headers;
  envelope->properties = encode_properties(properties, sent_properties.size());
  metadata->headers = to_headers(properties);
  choose_topic(*envelope, *metadata);

  metadata->channel = channel_.scope;
  metadata->sent_properties = sent_properties;
  metadata->options = std::move(options);
  metadata->bytes = bytes_of(*metadata);
  last_metadata_ = std::move(metadata);
  return std::nullopt;
}

// May make `properties` point into `buffer`.
Failure MessageAssembler::read_reply_to(Properties& properties, std::string& buffer,
                                        Metadata& metadata) const {
  if (!properties.reply_to) return std::nullopt;
  if (properties.reply_to == kDirectReplyTo) {
    if (reply_topic_.empty()) {
      return Error{kPreconditionFailed, "fast reply consumer does not exist"};
    }
    properties.reply_to = buffer = ReplyAddress{reply_topic_, /*is_amqp_client=*/true}.key();
  }
  if (auto address = ReplyAddress::parse(*properties.reply_to)) {
    metadata.reply = std::move(address->topic);
  } else if (!properties.reply_to->starts_with(engine::kReservedPrefix) &&
             !channel_.connection.session.login().rights().may_send_to(
                 engine::shown_name(*properties.reply_to))) {
    // The engine refuses the message if such a queue exists. Otherwise the publisher could make a
    // service write to a queue that it may not write to itself.
    metadata.reply_queue = *properties.reply_to;
  }
  return std::nullopt;
}

}  // namespace holler::amqp
