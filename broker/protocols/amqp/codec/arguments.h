#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/protocols/amqp/codec/declarations.h"
#include "broker/protocols/amqp/codec/error.h"
#include "broker/protocols/amqp/codec/methods.h"
#include "broker/protocols/amqp/codec/table.h"

// Converts the arguments of methods, and message properties, into the engine's terms. An argument
// that RabbitMQ acts on and Holler does not support is refused. One unknown to both is ignored.
namespace holler::amqp {

// If there is `ignored`, these two add the names of the unknown arguments to it.
Failure read_arguments(const QueueDeclare& method, QueueArguments& result,
                       std::vector<std::string>* ignored = nullptr);
Failure read_arguments(const ExchangeDeclare& method, engine::ExchangeSpec& result,
                       std::vector<std::string>* ignored = nullptr);
// These two make the table that would declare it again.
std::string write_arguments(const QueueArguments& arguments);
std::string write_arguments(const engine::ExchangeSpec& spec);
std::string_view type_of(const engine::ExchangeSpec& spec);
Failure read_arguments(const BasicConsume& method, engine::Consume& result);
Failure read_expiration(std::string_view text, std::optional<core::Duration>& expiration);
// Empty if it is no delay within the limit.
std::optional<core::Duration> read_delay(const Value& value);
// The routing keys in the headers CC and BCC.
Failure read_cc_keys(std::string_view headers, std::vector<std::string>& keys);
// Reads the headers holler-delay, holler-id and holler-key, in any letter case. If there are
// any, `others` becomes the table without them.
Failure read_options(std::string_view headers, core::MessageOptions& options,
                     std::optional<std::string>& others);

// A table in the form that a headers exchange compares.
engine::Fields to_fields(std::string_view table);
// A table for which to_fields() gives these.
std::string from_fields(const engine::Fields& fields);
// A message's headers without BCC, plus an engine::kExtraKeyField for each key in CC and BCC,
// and an engine::kDelayField for x-delay.
engine::Fields header_fields(std::string_view properties);

}  // namespace holler::amqp
