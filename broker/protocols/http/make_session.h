#pragma once

#include "broker/protocols/http/settings.h"
#include "broker/runtime/broker.h"

namespace holler::http {

// Makes the clients of the HTTP port. A WebSocket goes on with a session from `make_line_session`.
runtime::Broker::MakeSession session_maker(Settings settings,
                                           runtime::Broker::MakeSession make_line_session);

}  // namespace holler::http
