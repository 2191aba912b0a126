#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/message/owned_message.h"
#include "broker/engine/api/events.h"

// The headers that the broker adds to a message, or hides, when it delivers it. Each function takes
// encoded properties and returns a changed copy.
namespace holler::amqp {

// Records in x-death, x-first-death-* and x-last-death-* each time that the message was
// dead-lettered. If a client has republished it with such headers, their counts are added to.
std::string with_death_headers(std::string_view properties, const std::vector<core::Death>& deaths);
// Sets x-delivery-count.
std::string with_delivery_count(std::string_view properties, std::int64_t count);
// Makes x-delay negative, as RabbitMQ's plugin does, so that it delays no republished copy.
std::string with_spent_delay(std::string_view properties);
// Sets the header that says why a job is in a queue's NAME.dead.
std::string with_dead_reason(std::string_view properties, const core::Header& reason);

// BCC is stored, because it also routes the message when it is dead-lettered, but never delivered.
inline bool may_have_bcc(std::string_view properties) {
  return properties.find("\003BCC") != std::string_view::npos;
}
std::string without_bcc(std::string_view properties);

// A job's properties as it is delivered, but still with BCC. The result points into `buffer` if
// they differ from those that were published.
std::string_view properties_of(const engine::JobDelivery& job, std::string& buffer);

}  // namespace holler::amqp
