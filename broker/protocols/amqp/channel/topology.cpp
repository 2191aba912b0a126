#include "broker/protocols/amqp/channel/topology.h"

#include "broker/protocols/amqp/codec/arguments.h"
#include "broker/protocols/amqp/codec/translation.h"

namespace holler::amqp {
namespace {

engine::Bind exchange_binding(const auto& method, bool remove) {
  return {.source = std::string(method.source),
          .destination = std::string(method.destination),
          .to_exchange = true,
          .key = std::string(method.routing_key),
          .arguments = to_fields(method.arguments),
          .remove = remove};
}

// Turns each method into one command for the engine, which owns the exchanges and queues.
class Topology {
 public:
  explicit Topology(ChannelContext& channel) : channel_(channel) {}

  Failure run(const ExchangeDeclare& method) {
    engine::ExchangeSpec spec;
    if (auto failure = method.passive ? Failure() : read_arguments(method, spec)) return failure;
    engine::DeclareExchange command = declare_exchange(std::string(method.exchange), spec);
    command.passive = method.passive;
    return call<ExchangeDeclareOk>(std::move(command), method.no_wait);
  }

  Failure run(const ExchangeDelete& method) {
    return call<ExchangeDeleteOk>(
        engine::DeleteExchange{std::string(method.exchange), method.if_unused}, method.no_wait);
  }

  Failure run(const ExchangeBind& method) {
    return call<ExchangeBindOk>(exchange_binding(method, /*remove=*/false), method.no_wait);
  }

  Failure run(const ExchangeUnbind& method) {
    return call<ExchangeUnbindOk>(exchange_binding(method, /*remove=*/true), method.no_wait);
  }

  Failure run(const QueueDeclare& method) {
    // Direct reply-to has no queue. As in RabbitMQ, it appears as an empty one with one consumer.
    if (method.queue == kDirectReplyTo || ReplyAddress::parse(method.queue)) {
      if (!method.no_wait) channel_.send(QueueDeclareOk{method.queue, 0, 1});
      return std::nullopt;
    }
    engine::DeclareQueue command{.passive = true};
    if (method.passive) {
      if (auto failure = channel_.resolve_queue(method.queue, command.name)) return failure;
    } else {
      QueueArguments arguments;
      if (auto failure = read_arguments(method, arguments)) return failure;
      const bool is_server_named = method.queue.empty();
      command = declare_queue(is_server_named ? random_name("amq.gen-") : std::string(method.queue),
                              arguments, is_server_named);
    }
    channel_.last_queue = command.name;
    return call<QueueDeclareOk>(std::move(command), method.no_wait);
  }

  Failure run(const QueueBind& method) {
    return bind_queue<QueueBindOk>(method, /*remove=*/false, method.no_wait);
  }

  Failure run(const QueueUnbind& method) {
    return bind_queue<QueueUnbindOk>(method, /*remove=*/true, /*no_wait=*/false);
  }

  Failure run(const QueuePurge& method) {
    engine::Purge command{.as_owner = true};
    if (auto failure = channel_.resolve_queue(method.queue, command.name)) return failure;
    return call<QueuePurgeOk>(std::move(command), method.no_wait);
  }

  Failure run(const QueueDelete& method) {
    engine::DeleteQueue command{.as_owner = true,
                                .if_exists = true,
                                .if_unused = method.if_unused,
                                .if_empty = method.if_empty};
    if (auto failure = channel_.resolve_queue(method.queue, command.name)) return failure;
    return call<QueueDeleteOk>(std::move(command), method.no_wait);
  }

 private:
  // Submits `command`, and then replies with the method `Ok`.
  template <class Ok>
  Failure call(engine::Command command, bool no_wait) {
    channel_.call(std::move(command), [&channel = channel_, no_wait](const engine::Answer& answer) {
      Ok ok;
      if constexpr (requires { ok.queue; }) {
        ok = {channel.last_queue, 0, clamp_count(answer.consumers)};
      }
      if constexpr (requires { ok.message_count; }) ok.message_count = clamp_count(answer.count);
      if (!no_wait) channel.send(ok);
    });
    return std::nullopt;
  }

  template <class Ok>
  Failure bind_queue(const auto& method, bool remove, bool no_wait) {
    engine::Bind command{.source = std::string(method.exchange),
                         .key = std::string(method.routing_key),
                         .arguments = to_fields(method.arguments),
                         .remove = remove};
    if (auto failure = channel_.resolve_queue(method.queue, command.destination)) return failure;
    // With neither a queue nor a key, both are the name of the last queue declared.
    if (method.queue.empty() && command.key.empty()) command.key = command.destination;
    return call<Ok>(std::move(command), no_wait);
  }

  ChannelContext& channel_;
};

}  // namespace

bool run_topology_method(ChannelContext& channel, MethodId id, std::string_view arguments,
                         Failure& failure) {
  Topology topology(channel);
  return dispatch<ExchangeDeclare, ExchangeDelete, ExchangeBind, ExchangeUnbind, QueueDeclare,
                  QueueBind, QueueUnbind, QueuePurge, QueueDelete>(topology, id, arguments,
                                                                   failure);
}

}  // namespace holler::amqp
