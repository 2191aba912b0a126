#include <fmt/core.h>

#include "broker/core/text.h"
#include "broker/core/topic.h"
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
Failure choose_topic(const queue::Envelope& envelope, Label& label) {
  if (envelope.exchange == queue::kTopicExchange) {
    const bool is_topic = !core::check_topic(envelope.key) && !core::is_internal(envelope.key);
    if (is_topic && label.more_keys.empty()) label.topic = envelope.key;
    return std::nullopt;
  }
  const auto address = envelope.exchange.empty() ? ReplyAddress::parse(envelope.key) : std::nullopt;
  if (!address) return std::nullopt;
  label.topic = address->topic;
  if (!address->speaks_amqp) return std::nullopt;
  const core::Refusal refusal = wrap_reply(envelope.properties, label.headers, label.reply);
  return refusal ? Failure(fault_for(*refusal)) : std::nullopt;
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
  if (const std::size_t most = settings().limits.max_payload; header.body_size > most) {
    return Fault{Code::kPreconditionFailed,
                 fmt::format("message size {} is larger than configured max size {}; send it in "
                             "parts, or raise --max-payload",
                             header.body_size, most)};
  }
  const bool is_like_last =
      label_ && label_->channel == channel.serial && label_->sent_properties == header.properties &&
      label_->envelope().key == incoming.key && label_->envelope().exchange == incoming.exchange;
  if (!is_like_last) {
    if (auto failure = make_label(channel, header.properties)) return failure;
  }
  incoming.awaits = Awaits::kBody;
  incoming.label = label_;
  incoming.body_size = header.body_size;
  count_incoming(incoming, 2 * header.properties.size() + label_->headers.size());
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
  spend(part.size());
  if (part.size() == incoming.body_size) return finish_publish(channel, part);
  incoming.body.append(part);
  count_incoming(incoming, incoming.counted + part.size());
  if (incoming.body.size() < incoming.body_size) return std::nullopt;
  return finish_publish(channel, std::exchange(incoming.body, {}));
}

void Session::count_incoming(Incoming& incoming, std::size_t bytes) {
  incoming_bytes_ += bytes - std::exchange(incoming.counted, bytes);
}

Failure Session::make_label(const Channel& channel, std::string_view sent_properties) {
  spend(16 * sent_properties.size());
  Properties properties;
  if (!decode_properties(sent_properties, properties)) return malformed();
  const std::string& login = has_users() ? user()->name : login_;
  if (properties.user_id && *properties.user_id != login) {
    return Fault{Code::kPreconditionFailed,
                 fmt::format("user_id property set to {} but authenticated user was {}",
                             core::quote(*properties.user_id), core::quote(login))};
  }
  auto label = std::make_shared<Label>();
  auto envelope = std::make_shared<queue::Envelope>();
  envelope->exchange = channel.incoming.exchange;
  envelope->key = channel.incoming.key;
  envelope->priority = properties.priority.value_or(0);
  if (properties.expiration) {
    if (auto failure = read_expiration(*properties.expiration, envelope->expiration)) {
      return failure;
    }
  }

  std::string reply_to;
  std::string headers;
  if (auto failure = read_reply_to(channel, properties, reply_to, *label)) return failure;
  if (auto failure = read_more_keys(properties.headers.value_or(""), label->more_keys)) {
    return failure;
  }
  if (!label->more_keys.empty()) {
    properties.headers = headers = without_field(*properties.headers, "BCC").bytes();
  }
  envelope->properties.reserve(sent_properties.size());
  append_properties(envelope->properties, properties);
  label->headers = to_headers(properties);
  if (auto failure = choose_topic(*envelope, *label)) return failure;

  label->channel = channel.serial;
  label->sent_properties = sent_properties;
  label->options.envelope = std::move(envelope);
  label->options.waits = true;
  label_ = std::move(label);
  return std::nullopt;
}

// `key` holds what the properties may be made to point to.
Failure Session::read_reply_to(const Channel& channel, Properties& properties, std::string& key,
                               Label& label) {
  if (properties.reply_to == kDirectReplyTo) {
    if (channel.reply_topic.empty()) {
      return Fault{Code::kPreconditionFailed, "fast reply consumer does not exist"};
    }
    properties.reply_to = key = ReplyAddress{channel.reply_topic, /*speaks_amqp=*/true}.key();
  }
  if (auto address = ReplyAddress::parse(properties.reply_to.value_or(""))) {
    label.reply = std::move(address->topic);
  }
  return std::nullopt;
}

Failure Session::finish_publish(Channel& channel, std::string_view body) {
  Incoming& incoming = channel.incoming;
  const std::shared_ptr<const Label> label = std::move(incoming.label);
  incoming.awaits = Awaits::kMethod;
  count_incoming(incoming, 0);
  has_finished_publish_ = true;
  if (channel.transaction) return hold_publish(channel, label, body);
  return send_publish(channel, *label, body, incoming.mandatory);
}

Failure Session::send_publish(Channel& channel, const Label& label, std::string_view body,
                              bool mandatory) {
  if (sender_ != &channel || !label.topic.empty()) send_letters();
  if (!label.topic.empty()) return publish_to_topic(channel, label, body, mandatory);

  if (sender_ == nullptr) send_settlements();  // They do not depend on how these letters fare.
  ++channel.confirms.published;
  sender_ = &channel;
  queue::Send::Letter& letter = letters_.letters.emplace_back();
  letter.content.payload = body;
  letter.content.envelope = label.options.envelope;
  letter.mandatory = mandatory;
  if (!label.headers.empty()) letter.content.headers = label.headers;
  if (!label.reply.empty()) letter.content.reply = label.reply;
  if (!label.more_keys.empty()) letter.more_keys = label.more_keys;
  letter_bytes_ += body.size() + label.sent_properties.size();
  if (letters_.letters.size() == kMostLetters || letter_bytes_ >= kMostLetterBytes) {
    send_letters();
  }
  return std::nullopt;
}

Failure Session::publish_to_topic(Channel& channel, const Label& label, std::string_view body,
                                  bool mandatory) {
  const runtime::Receipt receipt =
      publish(label.topic, {body, label.headers, label.reply}, &label.options);
  const bool may_return = mandatory && !core::is_internal(label.topic) && !was_heard();
  route();
  if (receipt.refusal) return fault_for(*receipt.refusal);

  Confirms& confirms = channel.confirms;
  const std::uint64_t number = ++confirms.published;
  runtime::Ticket ticket = receipt.ticket;
  // Returns come in the order of their publishes.
  if (ticket == 0 && may_return && !confirms.unanswered.empty()) {
    ticket = storage().ask(queue::Barrier());
  }
  if (ticket == 0) {
    if (may_return) write_return(channel, label.envelope(), body);
    if (confirms.unanswered.empty()) {
      accept(channel, number);
    } else {
      confirms.unanswered.back() = number;
    }
    return std::nullopt;
  }
  expect_answer(channel, ticket,
                [this, &channel, number, envelope = may_return ? label.options.envelope : nullptr,
                 copy = std::string(may_return ? body : "")](const queue::Answer& answer) {
                  if (answer.refusal) {
                    refuse(channel, number, number, *answer.refusal);
                  } else if (envelope && answer.count == 0) {
                    write_return(channel, *envelope, copy);
                  }
                });
  return std::nullopt;
}

void Session::send_letters() {
  if (sender_ == nullptr) return;
  Channel& channel = *std::exchange(sender_, nullptr);
  const std::uint64_t last = channel.confirms.published;
  const std::uint64_t first = last + 1 - letters_.letters.size();
  letter_bytes_ = 0;
  letters_.channel = channel.serial;
  expect_answer(channel, storage().ask(std::exchange(letters_, {})),
                [this, &channel, first, last](const queue::Answer& answer) {
                  conclude(channel, first, last, answer);
                });
}

}  // namespace holler::amqp
