#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/core/topic/topic.h"
#include "broker/engine/api/names.h"
#include "broker/protocols/amqp/arguments.h"
#include "broker/protocols/amqp/crossing.h"
#include "broker/protocols/amqp/session.h"
#include "broker/protocols/amqp/table.h"

namespace holler::amqp {
namespace {

using Awaits = Incoming::Awaits;

constexpr std::size_t kMostLetters = 256;
constexpr std::size_t kMostLetterBytes = 256 * core::kKiB;

// Finds out whether the message is for a topic, which includes a direct reply.
void choose_topic(const core::Envelope& envelope, Label& label) {
  if (envelope.exchange == core::kTopicExchange) {
    if (engine::is_public_topic(envelope.key)) label.topic = envelope.key;
    return;
  }
  const auto address = envelope.exchange.empty() ? ReplyAddress::parse(envelope.key) : std::nullopt;
  if (!address) return;
  label.topic = address->topic;
  if (!address->speaks_amqp) return;
  label.has_properties_in_body = wrap_reply(envelope.properties, label.headers, label.reply);
}

std::size_t bytes_of(const Label& label) {
  std::size_t bytes = label.sent_properties.size() + label.envelope().size() + label.topic.size() +
                      label.headers.size() + label.reply.size() + label.reply_queue.size();
  for (const std::string& key : label.more_keys) bytes += sizeof(std::string) + key.size();
  return bytes;
}

Fault too_large(std::uint64_t size, std::size_t most) {
  return {Code::kPreconditionFailed,
          fmt::format("message size {} is larger than configured max size {}; send it in parts, or "
                      "raise --max-payload",
                      size, most)};
}

}  // namespace

Failure Session::run(Channel& channel, const BasicPublish& method) {
  if (method.immediate) return Fault{Code::kNotImplemented, "immediate=true"};
  Incoming& incoming = channel.incoming;
  incoming.awaits = Awaits::kHeader;
  incoming.mandatory = method.mandatory;
  if (incoming.exchange != method.exchange) incoming.exchange = method.exchange;
  if (incoming.key != method.routing_key) incoming.key = method.routing_key;
  return std::nullopt;
}

Failure Session::take_header(Channel& channel, std::string_view payload) {
  Incoming& incoming = channel.incoming;
  ContentHeader header;
  if (incoming.awaits != Awaits::kHeader || !decode_content_header(payload, header)) {
    return Fault{Code::kUnexpectedFrame, "a content header of class 60 follows each basic.publish"};
  }
  const std::size_t most = context_.broker().limits.max_payload;
  if (header.body_size > most) return too_large(header.body_size, most);
  const bool is_like_last =
      label_ && label_->channel == channel.serial && label_->sent_properties == header.properties &&
      label_->envelope().key == incoming.key && label_->envelope().exchange == incoming.exchange;
  if (!is_like_last) {
    if (auto failure = make_label(channel, header.properties)) return failure;
  }
  if (label_->has_properties_in_body) {
    const std::size_t size = header.body_size + label_->envelope().properties.size();
    if (size > most) return too_large(size, most);
  }
  incoming.awaits = Awaits::kBody;
  incoming.label = label_;
  incoming.body_size = header.body_size;
  return header.body_size == 0 ? finish_publish(channel, {}) : std::nullopt;
}

Failure Session::take_body(Channel& channel, std::string_view part) {
  Incoming& incoming = channel.incoming;
  if (incoming.awaits != Awaits::kBody) {
    return Fault{Code::kUnexpectedFrame, "a body follows basic.publish and its content header"};
  }
  if (part.size() > incoming.body_size - incoming.body.size()) {
    return Fault{Code::kFrameError, "a body is longer than its content header says"};
  }
  context_.flow().spend(part.size());
  if (incoming.body.size() + part.size() == incoming.body_size)
    return finish_publish(channel, part);
  incoming.body.append(part);
  return std::nullopt;
}

Failure Session::make_label(const Channel& channel, std::string_view sent_properties) {
  context_.flow().spend(16 * sent_properties.size());
  Properties properties;
  if (!decode_properties(sent_properties, properties)) return malformed();
  const std::string& login = context_.login().has_users() ? context_.login().user()->name : login_;
  if (properties.user_id && *properties.user_id != login) {
    return Fault{Code::kPreconditionFailed,
                 fmt::format("user_id property set to {} but authenticated user was {}",
                             core::quote(*properties.user_id), core::quote(login))};
  }
  auto label = std::make_shared<Label>();
  auto envelope = std::make_shared<core::Envelope>();
  envelope->exchange = channel.incoming.exchange;
  envelope->key = channel.incoming.key;
  envelope->priority = properties.priority.value_or(0);
  if (properties.expiration) {
    if (auto failure = read_expiration(*properties.expiration, envelope->expiration)) {
      return failure;
    }
  }

  std::string reply_to;
  if (auto failure = read_reply_to(channel, properties, reply_to, *label)) return failure;
  if (auto failure = read_more_keys(properties.headers.value_or(""), label->more_keys)) {
    return failure;
  }
  envelope->properties.reserve(sent_properties.size());
  append_properties(envelope->properties, properties);
  label->headers = to_headers(properties);
  choose_topic(*envelope, *label);

  label->channel = channel.serial;
  label->sent_properties = sent_properties;
  label->options.envelope = std::move(envelope);
  label->options.waits = true;
  label->options.channel = channel.serial;
  label->bytes = bytes_of(*label);
  label_ = std::move(label);
  return std::nullopt;
}

// `key` holds what the properties may be made to point to.
Failure Session::read_reply_to(const Channel& channel, Properties& properties, std::string& key,
                               Label& label) const {
  if (!properties.reply_to) return std::nullopt;
  if (properties.reply_to == kDirectReplyTo) {
    if (channel.reply_topic.empty()) {
      return Fault{Code::kPreconditionFailed, "fast reply consumer does not exist"};
    }
    properties.reply_to = key = ReplyAddress{channel.reply_topic, /*speaks_amqp=*/true}.key();
  }
  if (auto address = ReplyAddress::parse(*properties.reply_to)) {
    label.reply = std::move(address->topic);
  } else if (!properties.reply_to->starts_with(engine::kReservedPrefix) &&
             !context_.login().rights().may_send_to(engine::shown_name(*properties.reply_to))) {
    // Or it could have a service send where it may not. Storage knows whether there is such a
    // queue.
    label.reply_queue = *properties.reply_to;
  }
  return std::nullopt;
}

Failure Session::finish_publish(Channel& channel, std::string_view last_part) {
  Incoming& incoming = channel.incoming;
  const std::shared_ptr<const Label> label = std::move(incoming.label);
  incoming.awaits = Awaits::kMethod;
  if (channel.transaction) return hold_publish(channel, label, incoming.body.take(last_part));
  has_finished_publish_ = true;
  if (channel.has_given_up) {
    incoming.body = {};
    const std::uint64_t number = ++channel.confirms.published;
    refuse(channel, number, number, {core::ErrorCode::kLimit, unstored_reason_});
    return std::nullopt;
  }
  if (!goes_live_at_once(channel, *label)) {
    add_letter(channel, *label, incoming.body.take(last_part));
    return std::nullopt;
  }
  if (incoming.body.size() == 0) return publish_to_topic(channel, *label, last_part);
  return publish_to_topic(channel, *label, incoming.body.take(last_part));
}

// A message for a topic goes by way of storage if that may have to refuse or return it, and then so
// do those behind it, to keep their order.
bool Session::goes_live_at_once(const Channel& channel, const Label& label) {
  if (label.topic.empty()) return false;
  if (label.is_direct_reply()) return true;
  return label.more_keys.empty() && label.reply_queue.empty() &&
         !channel.confirms.has_topic_letters &&
         (!channel.incoming.mandatory || context_.topics().has_subscribers(label.topic));
}

Failure Session::publish_to_topic(Channel& channel, const Label& label, std::string_view body) {
  send_letters();
  session::PublishResult receipt = publish_live(label, body);
  if (receipt.refusal) {
    if (receipt.refusal->code != core::ErrorCode::kLimit) return fault_for(*receipt.refusal);
    // It is no mistake of the client's, so it gets a nack in its turn.
    receipt.command = context_.storage().submit(engine::Refused{*receipt.refusal});
  }

  Confirms& confirms = channel.confirms;
  const std::uint64_t number = ++confirms.published;
  if (receipt.command != 0) {
    expect_answer(channel, receipt.command, [this, &channel, number](const engine::Answer& answer) {
      if (answer.refusal) refuse(channel, number, number, *answer.refusal);
    });
  } else if (confirms.unanswered.empty()) {
    accept(channel, number);
  } else {
    confirms.unanswered.back() = number;
  }
  return std::nullopt;
}

session::PublishResult Session::publish_live(const Label& label, std::string_view body) {
  std::string joined;
  if (label.has_properties_in_body) body = joined.append(label.envelope().properties).append(body);
  session::PublishResult receipt =
      context_.topics().publish(label.topic, {body, label.headers, label.reply}, &label.options);
  return receipt;
}

void Session::add_letter(Channel& channel, const Label& label, std::string body) {
  if (sender_ != &channel) {
    send_letters();
    send_settlements();  // They do not depend on how these letters fare.
    sender_ = &channel;
  }
  ++channel.confirms.published;
  channel.confirms.has_topic_letters |= !label.topic.empty();
  letter_bytes_ += body.size() + label.bytes;
  fill_letter(letters_.letters.emplace_back(), channel.incoming.mandatory, label, std::move(body));
  if (letters_.letters.size() == kMostLetters || letter_bytes_ >= kMostLetterBytes) {
    send_letters();
  }
}

void Session::fill_letter(engine::Send::Letter& letter, bool mandatory, const Label& label,
                          std::string body) {
  letter.content.payload = std::move(body);
  letter.content.envelope = label.options.envelope;
  letter.mandatory = mandatory;
  if (!label.headers.empty()) letter.content.headers = label.headers;
  if (!label.reply.empty()) letter.content.reply = label.reply;
  if (!label.more_keys.empty()) letter.more_keys = label.more_keys;
  if (!label.reply_queue.empty()) letter.reply_queue = label.reply_queue;
}

void Session::send_letters() {
  if (sender_ == nullptr) return;
  Channel& channel = *std::exchange(sender_, nullptr);
  const std::uint64_t last = channel.confirms.published;
  const std::uint64_t first = last + 1 - letters_.letters.size();
  letter_bytes_ = 0;
  letters_.channel = channel.serial;
  expect_answer(channel, context_.storage().submit(std::exchange(letters_, {})),
                [this, &channel, first, last](const engine::Answer& answer) {
                  conclude(channel, first, last, answer);
                });
}

}  // namespace holler::amqp
