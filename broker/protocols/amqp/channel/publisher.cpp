#include "broker/protocols/amqp/channel/publisher.h"

namespace holler::amqp {
namespace {

constexpr std::size_t kMaxBatchMessages = 256;
constexpr std::size_t kMaxBatchBytes = 256 * core::kKiB;

}  // namespace

void fill_engine_message(EngineMessage& result, IncomingMessage& message) {
  result.message.payload = message.take_body();
  result.mandatory = message.mandatory;
  message.metadata->copy_to(result);
}

// The engine's answer accepts all publishes that `handle_failures` does not refuse.
void Publisher::expect_answer(session::CommandId id, auto handle_failures) {
  confirms_.add_command();
  channel_.when_answered(id, [this, handle_failures](const engine::Answer& answer) {
    handle_failures(answer);
    confirms_.finish_command();
    if (confirms_.is_idle()) {
      has_topic_messages_in_engine_ = false;
      send_ack();
    } else {
      // One ack covers all the answers that arrive together.
      if (confirms_.has_ack()) connection_.batcher.add_ack(*this);
      connection_.batcher.send_acks_soon();
    }
  });
}

Failure Publisher::publish(IncomingMessage& message) {
  const Metadata& metadata = *message.metadata;
  if (is_dropping_) {
    message.earlier_parts = {};
    const std::uint64_t number = confirms_.add_publish();
    refuse(number, number, {core::ErrorCode::kLimit, connection_.dropped.reason});
    return std::nullopt;
  }
  if (may_publish_directly(message)) {
    if (message.earlier_parts.size() == 0) return publish_to_topic(metadata, message.last_part);
    return publish_to_topic(metadata, message.take_body());
  }
  connection_.batcher.begin_publishes(*this);
  confirms_.add_publish();
  has_topic_messages_in_engine_ |= !metadata.topic.empty();
  batch_bytes_ += message.body_size() + metadata.bytes;
  fill_engine_message(batch_.emplace_back(), message);
  if (batch_.size() == kMaxBatchMessages || batch_bytes_ >= kMaxBatchBytes) {
    connection_.batcher.send_publishes();
  }
  return std::nullopt;
}

// A message for a topic goes through the engine if that may have to refuse or return it. Later ones
// then do too, so that they stay in order.
bool Publisher::may_publish_directly(const IncomingMessage& message) const {
  const Metadata& metadata = *message.metadata;
  if (metadata.topic.empty()) return false;
  if (metadata.is_direct_reply()) return true;
  return metadata.cc_keys.empty() && metadata.reply_queue.empty() &&
         metadata.options->delay == core::Duration(0) && !has_topic_messages_in_engine_ &&
         (!message.mandatory || connection_.session.topics().has_subscribers(metadata.topic));
}

Failure Publisher::publish_to_topic(const Metadata& metadata, std::string_view body) {
  connection_.batcher.send_publishes();
  session::PublishResult result = publish_directly(metadata, body);
  if (result.refusal) {
    if (result.refusal->code != core::ErrorCode::kLimit) return to_amqp_error(*result.refusal);
    // A limit is not the client's mistake, so the message gets a nack. The engine echoes the
    // refusal, which keeps it in order with the answers to earlier publishes.
    result.stored.command = connection_.session.storage().submit(engine::Refused{*result.refusal});
  }
  const std::uint64_t number = confirms_.add_publish();
  if (!result.stored) {
    confirms_.accept_latest();
    if (confirms_.has_ack()) connection_.batcher.add_ack(*this);
  } else {
    expect_answer(result.stored.command,
                  [this, number, index = result.stored.index](const engine::Answer& answer) {
                    if (const core::Refusal& refusal = answer.refusal_of(index)) {
                      refuse(number, number, *refusal);
                    }
                  });
  }
  return std::nullopt;
}

session::PublishResult Publisher::publish_directly(const Metadata& metadata,
                                                   std::string_view body) {
  std::string joined;
  if (metadata.has_properties_in_body) {
    body = joined.append(metadata.envelope().properties).append(body);
  }

  return connection_.session.topics().publish(
      metadata.topic, {body, metadata.headers, metadata.reply, metadata.options.get()},
      channel_.scope);
}

void Publisher::send_batch() {
  const std::uint64_t last = confirms_.published();
  const std::uint64_t first = last + 1 - batch_.size();
  batch_bytes_ = 0;
  const session::CommandId id =
      connection_.session.storage().submit(engine::Publish{.entries = std::exchange(batch_, {}),
                                                           .scope = channel_.scope,
                                                           .waits_for_room = true,
                                                           .stops_at_error = true});
  expect_answer(id, [this, first, last](const engine::Answer& answer) {
    if (answer.results) {
      for (const engine::EntryFailure& failure : answer.results->failures) {
        if (failure.returned) {
          return_if_unrouted(failure);
        } else {
          refuse(first + failure.index, first + failure.index,
                 {core::ErrorCode::kQueueFull, "a queue at its limit has rejected a message"});
        }
      }
    }
    if (answer.refusal) refuse(first + answer.count, last, *answer.refusal);
  });
}

// The engine does not know whether a subscriber has received the message, so that is checked here.
void Publisher::return_if_unrouted(const engine::EntryFailure& failure) {
  const core::OwnedMessage& content = *failure.returned;
  const core::Envelope& envelope = *content.envelope();
  if (failure.was_published && connection_.session.topics().has_subscribers(envelope.key)) return;
  constexpr std::uint16_t kNoRoute = 312;
  channel_.send(BasicReturn{kNoRoute, "NO_ROUTE", envelope.exchange, envelope.key},
                envelope.properties, content.payload);
}

// A nack promises that the message is stored nowhere. The channel is closed instead if the client
// made a mistake, if the outcome is unknown, or if confirms are off.
void Publisher::refuse(std::uint64_t first, std::uint64_t last, const core::Error& error) {
  confirms_.accept_up_to(first - 1);
  send_ack();
  const bool is_transient =
      error.code == core::ErrorCode::kQueueFull ||
      (error.code == core::ErrorCode::kStorage && !is_outcome_unknown(error)) ||
      error.code == core::ErrorCode::kLimit;
  // A client that is closing its connection may ignore channel errors, so it is told in the close.
  const bool is_closing =
      connection_.stage == Stage::kClosing || connection_.session.transport().is_closing();
  if (is_transient && (is_dropping_ || (is_closing && !confirms_.is_enabled()))) {
    if (!is_dropping_) {
      connection_.dropped.reason =
          connection_.blocking.is_blocked() ? connection_.blocking.reason() : error.text;
    }
    count_dropped(last - first + 1);
    if (!confirms_.is_enabled()) return;
  }
  if (confirms_.is_enabled() && is_transient) {
    channel_.send(confirms_.reject(first, last));
    return;
  }
  confirms_.disable();  // A later ack would cover this message too.
  channel_.fail_in_storage(to_amqp_error(error, BasicPublish::kId));
}

void Publisher::send_ack() {
  if (confirms_.has_ack()) channel_.send(confirms_.take_ack());
}

void Publisher::start_dropping() {
  if (std::exchange(is_dropping_, true)) return;
  connection_.dropped.reason = connection_.blocking.reason();
  connection_.session.storage().stop_waiting(channel_.scope);
}

void Publisher::count_dropped(std::uint64_t count) {
  dropped_ += count;
  connection_.dropped.count += count;
}

}  // namespace holler::amqp
