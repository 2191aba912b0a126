#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/api/events.h"
#include "broker/protocols/http/management/codec/body.h"

namespace holler::http::management {

// Queues, exchanges and bindings as JSON, in requests and in a file of definitions.

// `ignored` is as in amqp::read_arguments().
engine::DeclareQueue read_queue(std::string name, const Tree& object,
                                std::vector<std::string>* ignored = nullptr);
engine::DeclareExchange read_exchange(std::string name, const Tree& object,
                                      std::vector<std::string>* ignored = nullptr);
// `binding` has its source and destination, and gets the rest.
engine::Bind read_binding(engine::Bind binding, const Tree& object);

Tree define_queue(const engine::QueueSummary& queue);
Tree define_exchange(std::string_view name, const engine::ExchangeSpec& spec);
Tree define_binding(const engine::Bind& binding);
// What tells a binding from the others with the same source and destination.
std::string properties_key(const engine::Bind& binding);

std::string percent_encode(std::string_view text);

}  // namespace holler::http::management
