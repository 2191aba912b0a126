#pragma once

#include <functional>
#include <string_view>

#include "broker/app/settings/options.h"

namespace holler::app {

// So that the longest escaped line fits in the share for input, and in that for backlogs.
constexpr std::size_t kMemoryPerPayload = 32;

// Lowers the defaults of the budget, the payload, the backlog and the connections, so that the
// process stays within `limit`. It keeps the settings that were given, and warns if they do not
// fit. The users and TLS must already be loaded.
void fit_to_memory_limit(std::size_t limit, const std::function<bool(std::string_view)>& is_given,
                         Options& options);

}  // namespace holler::app
