#pragma once

#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/protocols/http/settings.h"
#include "broker/session/context.h"

namespace holler::http {

// Runs any route but an event stream, a request, a claim or a batch, and answers through
// `responder`, at once or later.
void run_handler(const Call& call, const Request& request, const Settings& settings,
                 session::SessionContext& context, Responder& responder);

// The handler of a WebSocket's path, in upgrade.cpp. It completes the handshake and hands the
// connection to that path's protocol, or else refuses the request.
void upgrade_to_websocket(const Request& request, const Settings& settings,
                          session::SessionContext& context, Responder& responder);

}  // namespace holler::http
