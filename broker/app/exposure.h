#pragma once

#include <string>
#include <vector>

#include "broker/app/options.h"
#include "broker/net/socket.h"

namespace holler::app {

// Judges a broker that listens on `addresses` of `options.host`. Throws if that would open it, or
// its users' passwords, to a network by accident. Returns what its operator should be warned of.
std::vector<std::string> check_exposure(const Options& options,
                                        const std::vector<net::Address>& addresses);

}  // namespace holler::app
