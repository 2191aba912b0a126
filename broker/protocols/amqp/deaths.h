#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/message/owned_message.h"

namespace holler::amqp {

// The properties, with the deaths told in the headers x-death, x-first-death-* and
// x-last-death-*.
// They add to those of a message that was published again with the headers that it came with.
std::string with_deaths(std::string_view properties, const std::vector<core::Death>& deaths);

// The properties, with the header x-delivery-count.
std::string with_delivery_count(std::string_view properties, std::int64_t count);

// The properties, with the header that a job has in a queue's NAME.dead.
std::string with_dead_reason(std::string_view properties, const core::Header& reason);

}  // namespace holler::amqp
