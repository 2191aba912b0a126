#pragma once

#include <memory>
#include <string_view>

#include "broker/engine/api/traits.h"
#include "broker/server/client.h"

namespace holler::amqp {

// Makes the clients of the AMQP port.
std::unique_ptr<server::Client> make_session(server::Shard& shard, net::Stream stream);

// How the engine finds the headers among the properties that those clients store.
engine::FieldsReader fields_reader();

// For those that come from another broker.
bool are_properties(std::string_view bytes);

}  // namespace holler::amqp
