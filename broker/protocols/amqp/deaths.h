#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "broker/queue/content.h"

namespace holler::amqp {

// The properties, with the deaths told in the headers x-death and x-first-death-*.
// They add to those of a message that was published again with the headers that it came with.
std::string with_deaths(std::string_view properties, const std::vector<queue::Death>& deaths);

// The properties, with the header x-delivery-count.
std::string with_delivery_count(std::string_view properties, std::int64_t count);

}  // namespace holler::amqp
