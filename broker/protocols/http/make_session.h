#pragma once

#include "broker/protocols/http/settings.h"
#include "broker/server/broker.h"

namespace holler::http {

// Makes the clients of the HTTP port. A WebSocket goes on with a session from `make_line_session`.
server::Broker::MakeSession session_maker(Settings settings,
                                          server::Broker::MakeSession make_line_session);

}  // namespace holler::http
