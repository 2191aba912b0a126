#pragma once

#include "broker/session/protocol.h"

namespace holler::http {

// The HTTP API, the console, and the upgrade to WebSocket.
session::Protocol protocol();

}  // namespace holler::http
