#pragma once

#include "broker/protocols/http/settings.h"
#include "broker/session/protocol.h"

namespace holler::http {

// The HTTP API, the console, and the upgrade to WebSocket.
session::Protocol protocol(Settings settings);

}  // namespace holler::http
