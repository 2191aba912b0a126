#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "broker/engine/api/work_queue.h"
#include "broker/protocols/amqp/codec/declarations.h"

// Short ways to write the commands that protocols send.
namespace holler::engine {

struct AmqpQueue {
  std::string name;
  amqp::QueueArguments arguments;
  bool passive = false;
  bool server_named = false;
};

struct AmqpExchange {
  std::string name;
  ExchangeSpec spec;
  bool passive = false;
};

// One message that a shard has routed.
struct ToTopic {
  OwnedMessage message;
  core::MessageOptions options;
  bool kept = false;
};

// A batch from an AMQP channel.
struct ToExchanges {
  std::vector<Publish::Entry> entries;
  ScopeId scope = 0;
  bool is_transaction = false;
  std::vector<Settle> settlements;
};

struct SettleOne {
  DeliveryId delivery = 0;
  Settle::Action action = Settle::Action::kAck;
  std::optional<Duration> delay;
};

inline LastSent sent(DeliveryId delivery) { return {delivery, delivery}; }

// Any of those, or a command as it is.
// NOLINTBEGIN(google-explicit-constructor,misc-explicit-constructor)
struct Given {
  template <class T>
    requires std::is_constructible_v<Command, T>
  Given(T given) : command(std::move(given)) {}
  Given(WorkQueue queue) : command(declare_work_queue(std::move(queue))) {}
  Given(const AmqpQueue& queue)
      : command(queue.passive
                    ? DeclareQueue{.name = queue.name, .passive = true}
                    : amqp::declare_queue(queue.name, queue.arguments, queue.server_named)) {}
  Given(const AmqpExchange& exchange)
      : command(exchange.passive ? DeclareExchange{.name = exchange.name, .passive = true}
                                 : amqp::declare_exchange(exchange.name, exchange.spec)) {}
  Given(ToTopic one) : is_single(true) {
    one.message.options = std::make_shared<core::MessageOptions>(std::move(one.options));
    command = Publish{{{std::move(one.message),
                        one.kept ? Publish::Source::kTopicWithHistory : Publish::Source::kTopic}}};
  }
  Given(ToExchanges batch)
      : command(Publish{std::move(batch.entries), batch.scope, /*waits_for_room=*/true,
                        /*stops_at_error=*/true, batch.is_transaction,
                        std::move(batch.settlements)}) {}
  Given(const SettleOne& one)
      : command(Settle{{one.delivery}, one.action, one.delay}), is_single(true) {}

  Command command;
  bool is_single = false;  // Its outcome is that of its only entry.
};
// NOLINTEND(google-explicit-constructor,misc-explicit-constructor)

}  // namespace holler::engine
