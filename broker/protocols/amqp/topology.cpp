#include <algorithm>

#include "broker/protocols/amqp/arguments.h"
#include "broker/protocols/amqp/crossing.h"
#include "broker/protocols/amqp/session.h"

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

// With neither a queue nor a key, both are the name of the last queue declared.
engine::Bind queue_binding(const auto& method, const std::string& name, bool remove) {
  const bool is_implied = method.queue.empty() && method.routing_key.empty();
  return {.source = std::string(method.exchange),
          .destination = name,
          .key = is_implied ? name : std::string(method.routing_key),
          .arguments = to_fields(method.arguments),
          .remove = remove};
}

}  // namespace

template <class Ok>
void Session::await_ok(Channel& channel, engine::Order order, bool no_wait) {
  await(channel, std::move(order), [this, &channel, no_wait](const engine::Answer& answer) {
    Ok ok;
    if constexpr (requires { ok.message_count; }) ok.message_count = as_count(answer.count);
    if (!no_wait) write(channel.number, ok);
  });
}

std::uint32_t Session::as_count(std::uint64_t count) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, UINT32_MAX));
}

Failure Session::name_queue(const Channel& channel, std::string_view given, std::string& name) {
  name = given.empty() ? channel.last_queue : given;
  if (name.empty()) return Fault{Code::kNotFound, "no previously declared queue"};
  return std::nullopt;
}

Failure Session::run(Channel& channel, const ExchangeDeclare& method) {
  engine::DeclareExchange order{.name = std::string(method.exchange), .passive = method.passive};
  if (!method.passive) {
    if (auto failure = read_traits(method, order.traits)) return failure;
  }
  await_ok<ExchangeDeclareOk>(channel, std::move(order), method.no_wait);
  return std::nullopt;
}

Failure Session::run(Channel& channel, const ExchangeDelete& method) {
  await_ok<ExchangeDeleteOk>(channel,
                             engine::DeleteExchange{std::string(method.exchange), method.if_unused},
                             method.no_wait);
  return std::nullopt;
}

Failure Session::run(Channel& channel, const ExchangeBind& method) {
  await_ok<ExchangeBindOk>(channel, exchange_binding(method, /*remove=*/false), method.no_wait);
  return std::nullopt;
}

Failure Session::run(Channel& channel, const ExchangeUnbind& method) {
  await_ok<ExchangeUnbindOk>(channel, exchange_binding(method, /*remove=*/true), method.no_wait);
  return std::nullopt;
}

Failure Session::run(Channel& channel, const QueueDeclare& method) {
  if (method.queue == kDirectReplyTo || ReplyAddress::parse(method.queue)) {
    if (!method.no_wait) write(channel.number, QueueDeclareOk{method.queue, 0, 1});
    return std::nullopt;
  }
  engine::DeclareQueue order{.name = std::string(method.queue), .passive = method.passive};
  if (auto failure = method.passive ? name_queue(channel, method.queue, order.name)
                                    : read_traits(method, order.traits)) {
    return failure;
  }
  order.server_named = order.name.empty();
  if (order.server_named) order.name = make_name("amq.gen-");
  channel.last_queue = order.name;
  await(channel, std::move(order),
        [this, &channel, no_wait = method.no_wait](const engine::Answer& answer) {
          if (no_wait) return;
          write(channel.number, QueueDeclareOk{channel.last_queue, as_count(answer.count),
                                               as_count(answer.consumers)});
        });
  return std::nullopt;
}

Failure Session::run(Channel& channel, const QueueBind& method) {
  std::string name;
  if (auto failure = name_queue(channel, method.queue, name)) return failure;
  await_ok<QueueBindOk>(channel, queue_binding(method, name, /*remove=*/false), method.no_wait);
  return std::nullopt;
}

Failure Session::run(Channel& channel, const QueueUnbind& method) {
  std::string name;
  if (auto failure = name_queue(channel, method.queue, name)) return failure;
  await_ok<QueueUnbindOk>(channel, queue_binding(method, name, /*remove=*/true), /*no_wait=*/false);
  return std::nullopt;
}

Failure Session::run(Channel& channel, const QueuePurge& method) {
  engine::Purge order{.heeds_owner = true};
  if (auto failure = name_queue(channel, method.queue, order.name)) return failure;
  await_ok<QueuePurgeOk>(channel, std::move(order), method.no_wait);
  return std::nullopt;
}

Failure Session::run(Channel& channel, const QueueDelete& method) {
  engine::DeleteQueue order{.if_unused = method.if_unused, .if_empty = method.if_empty};
  if (auto failure = name_queue(channel, method.queue, order.name)) return failure;
  await_ok<QueueDeleteOk>(channel, std::move(order), method.no_wait);
  return std::nullopt;
}

}  // namespace holler::amqp
