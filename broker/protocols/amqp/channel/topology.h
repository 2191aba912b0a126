#pragma once

#include "broker/protocols/amqp/channel/channel_context.h"
#include "broker/protocols/amqp/codec/methods.h"

namespace holler::amqp {

// Runs the methods that declare, bind, purge and delete exchanges and queues. Each is one command
// to the engine, which owns them.
class Topology {
 public:
  explicit Topology(ChannelContext& channel) : channel_(channel) {}

  Failure run(const ExchangeDeclare& method);
  Failure run(const ExchangeDelete& method);
  Failure run(const ExchangeBind& method);
  Failure run(const ExchangeUnbind& method);
  Failure run(const QueueDeclare& method);
  Failure run(const QueueBind& method);
  Failure run(const QueueUnbind& method);
  Failure run(const QueuePurge& method);
  Failure run(const QueueDelete& method);

 private:
  // Runs `command`, and then replies with the method `Ok`.
  template <class Ok>
  Failure call(engine::Command command, bool no_wait);
  template <class Ok>
  Failure bind_queue(const auto& method, bool remove, bool no_wait);

  ChannelContext& channel_;
};

}  // namespace holler::amqp
