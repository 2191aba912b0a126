#pragma once

#include <string>
#include <vector>

#include "broker/app/settings/options.h"
#include "broker/net/socket.h"

namespace holler::app {

// Throws if listening on `addresses`, which are those of `options.host`, would expose the broker or
// its users' passwords to a network by accident. Returns warnings for the operator.
std::vector<std::string> check_exposure(const Options& options,
                                        const std::vector<net::Address>& addresses);

}  // namespace holler::app
