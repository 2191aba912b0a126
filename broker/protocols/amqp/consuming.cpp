#include <fmt/format.h>

#include "broker/core/text/text.h"
#include "broker/engine/api/bounds.h"
#include "broker/protocols/amqp/arguments.h"
#include "broker/protocols/amqp/crossing.h"
#include "broker/protocols/amqp/deaths.h"
#include "broker/protocols/amqp/session.h"

namespace holler::amqp {
namespace {

using Verdict = engine::Settle::Verdict;

constexpr std::uint32_t kCountUnsettledEvery = 1024;

// `storage` holds them if they are not just as they were published.
std::string_view properties_of(const engine::JobDelivery& job, std::string& storage) {
  const core::OwnedMessage& content = job.content;
  const core::Envelope* envelope = content.envelope.get();
  std::string_view properties;
  if (envelope != nullptr) properties = envelope->properties;
  if (properties.empty()) {
    properties = storage = to_properties(content.message());
  } else if (job.queue.ends_with(core::kDeadSuffix) && !content.headers.empty()) {
    std::string_view headers = content.headers;
    const core::Header first = core::take_header(headers);
    if (first.name == "dead-reason") properties = storage = with_dead_reason(properties, first);
  }
  if ((job.has_limit || job.from_quorum) && job.attempt > 1) {
    properties = storage = with_delivery_count(properties, job.attempt - 1);
  }
  if (envelope == nullptr || envelope->deaths.empty()) return properties;
  return storage = with_deaths(properties, envelope->deaths);
}

}  // namespace

std::size_t Session::on_job(const engine::JobDelivery& job) {
  const auto found = consumers_.find(job.tag);
  if (found == consumers_.end()) return 0;
  Channel& channel = *found->second.channel;
  if (!job.finished) {
    if (++held_deliveries_ % kCountUnsettledEvery == 0) limit_unsettled();
    if (channel.state != Channel::State::kOpen) return 0;  // Closing it puts the job back.
    channel.unsettled.add(channel.last_tag + 1, job.delivery);
    channel.last_sent = job.delivery;
    count_memory(channel);
  }
  const std::uint64_t tag = ++channel.last_tag;
  const bool redelivered = job.attempt > 1;
  const core::OwnedMessage& content = job.content;
  std::string storage;
  const std::string_view properties = properties_of(job, storage);
  if (job.tag == channel.getter) {
    return write(
        channel.number,
        BasicGetOk{tag, redelivered, content.exchange(), content.key(), as_count(job.remaining)},
        properties, content.payload);
  }
  return write(
      channel.number,
      BasicDeliver{found->second.name, tag, redelivered, content.exchange(), content.key()},
      properties, content.payload);
}

std::size_t Session::on_reply(std::uint64_t request, const core::Message& reply) {
  const Consumer& consumer = consumers_.at(static_cast<core::Tag>(request));
  Channel& channel = *consumer.channel;
  const std::string key = ReplyAddress{channel.reply_topic, /*speaks_amqp=*/true}.key();
  const Reply content = unwrap_reply(reply);
  return write(channel.number, BasicDeliver{consumer.name, ++channel.last_tag, false, "", key},
               content.properties, content.body);
}

void Session::on_consumer_ended(const engine::ConsumerEnded& ended) {
  const auto found = consumers_.find(ended.tag);
  if (found == consumers_.end()) return;
  Channel& channel = *found->second.channel;
  if (hears_cancel_) write(channel.number, BasicCancel{found->second.name, /*no_wait=*/true});
  remove_consumer(ended.tag);
  if (hears_cancel_) return;
  // As in RabbitMQ, such a client is told nothing only if somebody has deleted the queue.
  if (ended.denied) {
    fail(channel, {Code::kAccessRefused,
                   "the user may no longer use the queue " + core::quote(ended.queue)});
  } else if (ended.lost) {
    fail(channel,
         {Code::kResourceError,
          fmt::format("the queue {} was dropped for want of memory, or its storage has failed",
                      core::quote(ended.queue))});
  }
}

Failure Session::run(Channel& channel, const BasicQos& method) {
  if (method.prefetch_size != 0) return Fault{Code::kNotImplemented, "prefetch_size!=0"};
  if (!method.global) channel.prefetch = method.prefetch_count;
  if (!method.global && (channel.consumers.empty() || !changes_running_prefetch_)) {
    write(channel.number, BasicQosOk());
    return std::nullopt;
  }
  channel.is_known_to_engine = true;
  await(channel, engine::SetPrefetch{channel.serial, method.prefetch_count, method.global},
        [this, &channel](const engine::Answer&) { write(channel.number, BasicQosOk()); });
  return std::nullopt;
}

Failure Session::run(Channel& channel, const BasicConsume& method) {
  const std::string name =
      method.consumer_tag.empty() ? make_name("amq.ctag-") : std::string(method.consumer_tag);
  if (channel.consumers.contains(name)) {
    return Fault{Code::kNotAllowed, "attempt to reuse consumer tag " + core::quote(name)};
  }
  if (auto failure = check_consumer_arguments(method.arguments)) return failure;
  if (const auto refusal = report_session_memory()) return fault_for(*refusal);
  if (method.queue == kDirectReplyTo) return consume_replies(channel, method, name);

  engine::Consume order{
      .channel = channel.serial, .no_ack = method.no_ack, .exclusive = method.exclusive};
  if (auto failure = name_queue(channel, method.queue, order.name)) return failure;
  order.prefetch = channel.prefetch == 0 ? engine::kMostHeldPerClient : channel.prefetch;
  order.tag = add_consumer(channel, name, order.name);
  channel.is_known_to_engine = true;
  await(channel, std::move(order),
        [this, &channel, name, no_wait = method.no_wait](const engine::Answer&) {
          if (!no_wait) write(channel.number, BasicConsumeOk{name});
        });
  return std::nullopt;
}

Failure Session::consume_replies(Channel& channel, const BasicConsume& method,
                                 const std::string& name) {
  if (!method.no_ack) return Fault{Code::kPreconditionFailed, "reply consumer cannot acknowledge"};
  if (!channel.reply_topic.empty()) {
    return Fault{Code::kPreconditionFailed, "reply consumer already set"};
  }
  channel.reply_consumer = add_consumer(channel, name, kDirectReplyTo);
  channel.reply_topic = context_.topics().open_inbox(channel.reply_consumer);
  if (!method.no_wait) write(channel.number, BasicConsumeOk{name});
  return std::nullopt;
}

core::Tag Session::add_consumer(Channel& channel, const std::string& name, std::string_view queue) {
  consumers_[++last_consumer_] = {&channel, name, std::string(queue)};
  report_session_memory();
  return channel.consumers[name] = last_consumer_;
}

void Session::remove_consumer(core::Tag tag) {
  const auto entry = consumers_.extract(tag);
  if (entry.empty()) return;
  Channel& channel = *entry.mapped().channel;
  channel.consumers.erase(entry.mapped().name);
  core::shrink_if_sparse(consumers_);
  report_session_memory();
  if (tag != channel.reply_consumer) return;
  context_.topics().close_inbox(tag);
  channel.reply_topic.clear();
}

// Jobs that are on their way still reach the client, before cancel-ok.
Failure Session::run(Channel& channel, const BasicCancel& method) {
  const auto found = channel.consumers.find(method.consumer_tag);
  const core::Tag tag = found == channel.consumers.end() ? core::kUntagged : found->second;
  const auto finish = [this, &channel, tag, name = std::string(method.consumer_tag),
                       no_wait = method.no_wait](const engine::Answer&) {
    remove_consumer(tag);
    if (!no_wait) write(channel.number, BasicCancelOk{name});
  };
  if (tag == core::kUntagged || tag == channel.reply_consumer) {
    finish({});
  } else {
    await_any_answer(channel, engine::Cancel{consumers_.at(tag).queue, tag}, finish);
  }
  return std::nullopt;
}

Failure Session::run(Channel& channel, const BasicGet& method) {
  if (channel.getter == core::kUntagged) {
    channel.getter = ++last_consumer_;
    consumers_[channel.getter].channel = &channel;
  }
  engine::Get order{.tag = channel.getter, .channel = channel.serial, .no_ack = method.no_ack};
  if (auto failure = name_queue(channel, method.queue, order.name)) return failure;
  channel.is_known_to_engine = true;
  ++gets_under_way_;
  await_any_answer(channel, std::move(order), [this, &channel](const engine::Answer& answer) {
    --gets_under_way_;
    if (answer.refusal) {
      fail(channel, fault_for(*answer.refusal, channel.method));
    } else if (answer.count == 0) {
      write(channel.number, BasicGetEmpty());
    }
  });
  return std::nullopt;
}

Failure Session::run(Channel& channel, const BasicAck& method) {
  return settle(channel, method.delivery_tag, method.multiple, Verdict::kAck);
}

Failure Session::run(Channel& channel, const BasicNack& method) {
  return settle(channel, method.delivery_tag, method.multiple,
                method.requeue ? Verdict::kNack : Verdict::kDead);
}

Failure Session::run(Channel& channel, const BasicReject& method) {
  return run(channel, BasicNack{method.delivery_tag, /*multiple=*/false, method.requeue});
}

Failure Session::run(Channel& channel, const BasicRecoverAsync& method) {
  if (!method.requeue) return Fault{Code::kNotImplemented, "requeue=false"};
  return settle(channel, 0, /*multiple=*/true, Verdict::kNack);
}

Failure Session::run(Channel& channel, const BasicRecover& method) {
  if (auto failure = run(channel, BasicRecoverAsync{method.requeue})) return failure;
  write(channel.number, BasicRecoverOk());
  return std::nullopt;
}

Failure Session::settle(Channel& channel, std::uint64_t tag, bool multiple, Verdict verdict) {
  const bool waits = channel.transaction && channel.method != BasicRecover::kId &&
                     channel.method != BasicRecoverAsync::kId;
  const bool follows_result = verdict != Verdict::kNack && channel.settles_after_publishes() &&
                              (sender_ == &channel || !channel.confirms.unanswered.empty());
  const auto taker = [&](const Unsettled::Entry& entry) {
    if (waits) {
      channel.transaction->settled.push_back({entry, verdict});
    } else if (follows_result) {
      channel.held_settlements.push_back({channel.confirms.published, entry.delivery, verdict});
    } else if (channel.unstored == 0) {
      settlements_of(verdict).push_back(entry.delivery);
    }
  };
  if (channel.unsettled.take(tag, multiple, taker)) return std::nullopt;
  return Fault{Code::kPreconditionFailed, fmt::format("unknown delivery tag {}", tag)};
}

std::vector<engine::DeliveryId>& Session::settlements_of(Verdict verdict) {
  if (verdict != settlements_.verdict && !settlements_.deliveries.empty()) flush();
  settlements_.verdict = verdict;
  return settlements_.deliveries;
}

// Behind a publish that a close has given up they are dropped, so the close puts their jobs back.
void Session::release_settlements(Channel& channel, std::uint64_t answered) {
  std::vector<HeldSettlement>& held = channel.held_settlements;
  if (held.empty()) return;
  auto next = held.begin();
  for (; next != held.end() && next->after <= answered; ++next) {
    if (channel.unstored == 0) settlements_of(next->verdict).push_back(next->delivery);
  }
  held.erase(held.begin(), next);
  if (held.empty()) held.shrink_to_fit();
  count_memory(channel);
  send_settlements();
}

void Session::send_settlements() {
  if (!settlements_.deliveries.empty()) context_.storage().submit(std::exchange(settlements_, {}));
}

}  // namespace holler::amqp
