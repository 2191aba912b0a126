#include "broker/protocols/amqp/channel/consumers.h"

#include <fmt/format.h>

#include "broker/core/buffer/shrink.h"
#include "broker/core/text/text.h"
#include "broker/engine/api/limits.h"
#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/delivery_headers.h"
#include "broker/protocols/amqp/codec/translation.h"

namespace holler::amqp {

Failure Consumers::run(const BasicQos& method) {
  if (method.prefetch_size != 0) return Error{kNotImplemented, "prefetch_size!=0"};
  if (!method.global) prefetch_ = method.prefetch_count;
  if (!method.global && (by_name_.empty() || !channel_.connection.qos_changes_running_consumers)) {
    channel_.send(BasicQosOk());
    return std::nullopt;
  }
  has_engine_scope_ = true;
  channel_.call(engine::SetPrefetch{channel_.scope, method.prefetch_count, method.global},
                [this](const engine::Answer&) { channel_.send(BasicQosOk()); });
  return std::nullopt;
}

Failure Consumers::run(const BasicConsume& method) {
  const std::string name =
      method.consumer_tag.empty() ? random_name("amq.ctag-") : std::string(method.consumer_tag);
  if (by_name_.contains(name)) {
    return Error{kNotAllowed, "attempt to reuse consumer tag " + core::quote(name)};
  }
  engine::Consume command{
      .scope = channel_.scope, .no_ack = method.no_ack, .exclusive = method.exclusive};
  if (auto failure = read_arguments(method, command)) return failure;
  if (const auto refusal = memory_.report()) return to_amqp_error(*refusal);
  if (method.queue == kDirectReplyTo) return consume_replies(method, name);

  if (auto failure = channel_.resolve_queue(method.queue, command.name)) return failure;
  command.prefetch = prefetch_ == 0 ? engine::kMaxHeldPerClient : prefetch_;
  command.tag = add({this, Consumer::Kind::kQueue, name, command.name});
  has_engine_scope_ = true;
  channel_.call(std::move(command), [this, name, no_wait = method.no_wait](const engine::Answer&) {
    if (!no_wait) channel_.send(BasicConsumeOk{name});
  });
  return std::nullopt;
}

Failure Consumers::consume_replies(const BasicConsume& method, const std::string& name) {
  if (!method.no_ack) return Error{kPreconditionFailed, "reply consumer cannot acknowledge"};
  if (!reply_topic_.empty()) return Error{kPreconditionFailed, "reply consumer already set"};
  reply_topic_ = channel_.connection.session.topics().open_inbox(
      add({this, Consumer::Kind::kDirectReplies, name}));
  if (!method.no_wait) channel_.send(BasicConsumeOk{name});
  return std::nullopt;
}

// Jobs that are already on their way still reach the client, before cancel-ok.
Failure Consumers::run(const BasicCancel& method) {
  const auto found = by_name_.find(method.consumer_tag);
  const core::Tag tag = found == by_name_.end() ? core::kUntagged : found->second;
  const auto finish = [this, tag, name = std::string(method.consumer_tag),
                       no_wait = method.no_wait](const engine::Answer&) {
    remove(tag);
    if (!no_wait) channel_.send(BasicCancelOk{name});
  };
  if (tag == core::kUntagged || table_.by_tag.at(tag).kind != Consumer::Kind::kQueue) {
    finish({});
  } else {
    channel_.call_unchecked(engine::Cancel{table_.by_tag.at(tag).queue, tag}, finish);
  }
  return std::nullopt;
}

Failure Consumers::run(const BasicGet& method) {
  if (get_tag_ == core::kUntagged) get_tag_ = add({this, Consumer::Kind::kGet});
  engine::Get command{.tag = get_tag_, .scope = channel_.scope, .no_ack = method.no_ack};
  if (auto failure = channel_.resolve_queue(method.queue, command.name)) return failure;
  has_engine_scope_ = true;
  ++table_.pending_gets;
  channel_.call_unchecked(std::move(command), [this](const engine::Answer& answer) {
    --table_.pending_gets;
    if (channel_.check(answer) && answer.count == 0) channel_.send(BasicGetEmpty());
  });
  return std::nullopt;
}

std::size_t Consumers::deliver(const Consumer& consumer, const engine::JobDelivery& job) {
  if (!job.finished) {
    if (!channel_.is_open()) return 0;  // The close requeues the job.
    settlements_.add_delivery(last_delivery_tag_ + 1, job.delivery);
    job.mark_sent(last_sent_);
  }
  const std::uint64_t tag = ++last_delivery_tag_;
  const bool redelivered = job.attempt > 1;
  const core::OwnedMessage& content = job.message;
  std::string buffer;
  const std::string_view properties = properties_of(job, buffer);
  if (consumer.kind == Consumer::Kind::kGet) {
    return channel_.send(BasicGetOk{tag, redelivered, content.exchange(), content.routing_key(),
                                    clamp_count(job.remaining)},
                         properties, content.payload);
  }
  return channel_.send(
      BasicDeliver{consumer.name, tag, redelivered, content.exchange(), content.routing_key()},
      properties, content.payload);
}

std::size_t Consumers::deliver_reply(const Consumer& consumer, const core::Message& reply) {
  const std::string key = ReplyAddress{reply_topic_, /*is_amqp_client=*/true}.key();
  const Reply content = unwrap_reply(reply);
  return channel_.send(BasicDeliver{consumer.name, ++last_delivery_tag_, false, "", key},
                       content.properties, content.body);
}

void Consumers::on_ended(const Consumer& consumer, const engine::ConsumerEnded& ended) {
  // A client that does not support basic.cancel has its channel closed instead, unless the queue
  // was simply deleted. RabbitMQ does not tell it of that either.
  if (channel_.connection.supports_cancel) {
    channel_.send(BasicCancel{consumer.name, /*no_wait=*/true});
  } else if (ended.denied) {
    channel_.fail(
        {kAccessRefused, "the user may no longer use the queue " + core::quote(ended.queue)});
  } else if (ended.lost) {
    channel_.fail(
        {kResourceError,
         fmt::format(
             "the queue {} was dropped for want of memory, or its storage or broker has failed",
             core::quote(ended.queue))});
  }
  remove(ended.tag);
}

bool Consumers::close() {
  if (std::exchange(has_engine_scope_, false)) {
    channel_.call_unchecked(engine::CloseScope{channel_.scope, last_sent_},
                            [](const engine::Answer&) {});
    return false;
  }
  while (!by_name_.empty()) remove(by_name_.begin()->second);
  remove(get_tag_);
  return true;
}

core::Tag Consumers::add(Consumer consumer) {
  const core::Tag tag = ++table_.last_tag;
  if (consumer.kind != Consumer::Kind::kGet) by_name_[consumer.name] = tag;
  table_.by_tag[tag] = std::move(consumer);
  ++memory_.consumers;
  memory_.report();
  return tag;
}

void Consumers::remove(core::Tag tag) {
  const auto entry = table_.by_tag.extract(tag);
  if (entry.empty()) return;
  by_name_.erase(entry.mapped().name);
  core::shrink_if_sparse(table_.by_tag);
  --memory_.consumers;
  memory_.report();
  if (entry.mapped().kind != Consumer::Kind::kDirectReplies) return;
  channel_.connection.session.topics().close_inbox(tag);
  reply_topic_.clear();
}

}  // namespace holler::amqp
