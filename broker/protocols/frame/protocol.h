#pragma once

#include "broker/session/protocol.h"

namespace holler::frame {

// Protocol Buffers frames, as the client library sends them.
session::Protocol protocol();

}  // namespace holler::frame
