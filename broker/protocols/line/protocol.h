#pragma once

#include "broker/session/protocol.h"

namespace holler::line {

// Lines of text, as telnet sends them. Over WebSocket they are in UTF-8 and without telnet.
session::Protocol protocol();

}  // namespace holler::line
