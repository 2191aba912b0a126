#pragma once

#include <memory>
#include <string_view>

#include "broker/queue/traits.h"
#include "broker/runtime/client.h"

namespace holler::amqp {

// Makes the clients of the AMQP port.
std::unique_ptr<runtime::Client> make_session(runtime::Shard& shard, net::Stream stream);

// How the engine finds the headers among the properties that those clients store.
queue::FieldsReader fields_reader();

// For those that come from another broker.
bool are_properties(std::string_view bytes);

}  // namespace holler::amqp
