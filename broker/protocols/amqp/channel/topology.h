#pragma once

#include "broker/protocols/amqp/channel/channel_context.h"

namespace holler::amqp {

// Like dispatch(), for the methods that declare, bind, purge and delete exchanges and queues.
bool run_topology_method(ChannelContext& channel, MethodId id, std::string_view arguments,
                         Failure& failure);

}  // namespace holler::amqp
