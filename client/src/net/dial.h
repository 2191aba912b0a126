#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "client/src/net/connection.h"
#include "client/src/net/url.h"

namespace holler::detail {

enum class Wanted {
  kAnyBroker,
  kBrokerToMoveTo,  // One that is in a cluster, and is not draining.
};

// Tries every address of each URL, in order. Throws with the cause for each URL if none will do.
std::unique_ptr<Connection> dial(EventLoop& loop, std::span<const Url> urls, const Options& options,
                                 Wanted wanted);

bool is_refused_login(std::string_view code);
// Whether a failure to connect has a more specific cause than "nothing answers there".
bool has_specific_cause(std::string_view code);

}  // namespace holler::detail
