#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/protocols/amqp/fault.h"
#include "broker/protocols/amqp/methods.h"
#include "broker/queue/traits.h"

// What clients put into tables and properties, in the engine's terms. What RabbitMQ would act on
// and Holler cannot is refused, and what means nothing to either is passed over.
namespace holler::amqp {

Failure read_traits(const QueueDeclare& method, queue::QueueTraits& traits);
Failure read_traits(const ExchangeDeclare& method, queue::ExchangeTraits& traits);
Failure check_consumer_arguments(std::string_view table);
Failure read_expiration(std::string_view text, std::optional<core::Duration>& expiration);
// The routing keys in the headers CC and BCC.
Failure read_more_keys(std::string_view headers, std::vector<std::string>& keys);
// BCC is stored, because it routes a dead letter too, but no receiver is shown it.
inline bool may_have_bcc(std::string_view properties) {
  return properties.find("\003BCC") != std::string_view::npos;
}
std::string without_bcc(std::string_view properties);

queue::Fields to_fields(std::string_view table);
// The headers but for BCC, and a queue::kMoreKeyField for each key in CC and BCC.
queue::Fields header_fields(std::string_view properties);

}  // namespace holler::amqp
