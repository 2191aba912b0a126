#pragma once

#include <functional>
#include <string_view>
#include <thread>

#include "broker/net/tls/tls.h"

namespace holler::net {

using LogFunction = std::function<void(std::string_view)>;

// Starts a thread that renews `tls` when its files change, and warns when its certificate expires.
std::jthread watch_tls_files(TlsContext& tls, LogFunction inform, LogFunction warn);

}  // namespace holler::net
