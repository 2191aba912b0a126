#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/engine/api/traits.h"
#include "broker/protocols/amqp/fault.h"
#include "broker/protocols/amqp/methods.h"

// What clients put into tables and properties, in the engine's terms. What RabbitMQ would act on
// and Holler cannot is refused, and what means nothing to either is passed over.
namespace holler::amqp {

Failure read_traits(const QueueDeclare& method, engine::QueueTraits& traits);
Failure read_traits(const ExchangeDeclare& method, engine::ExchangeTraits& traits);
Failure check_consumer_arguments(std::string_view table);
Failure read_expiration(std::string_view text, std::optional<core::Duration>& expiration);
// The routing keys in the headers CC and BCC.
Failure read_more_keys(std::string_view headers, std::vector<std::string>& keys);
// BCC is stored, because it routes a dead letter too, but no receiver is shown it.
inline bool may_have_bcc(std::string_view properties) {
  return properties.find("\003BCC") != std::string_view::npos;
}
std::string without_bcc(std::string_view properties);

engine::Fields to_fields(std::string_view table);
// The headers but for BCC, and a engine::kMoreKeyField for each key in CC and BCC.
engine::Fields header_fields(std::string_view properties);

}  // namespace holler::amqp
