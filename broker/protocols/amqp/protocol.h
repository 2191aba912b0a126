#pragma once

#include <string_view>

#include "broker/engine/api/specs.h"
#include "broker/session/protocol.h"

namespace holler::amqp {

// AMQP 0-9-1.
session::Protocol protocol();
// How the engine finds the headers among the properties that AMQP clients store.
engine::FieldsReader fields_reader();
// Checks properties that come from another broker.
bool are_properties(std::string_view bytes);

}  // namespace holler::amqp
