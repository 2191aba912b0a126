#pragma once

#include "broker/core/text/units.h"
#include "broker/protocols/http/codec/request.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/context.h"
#include "broker/session/protocol.h"

namespace holler::http {

// Completes the WebSocket handshake and hands the connection to the endpoint's protocol, or else
// refuses the request.
void upgrade_to_websocket(const Request& request, const session::WebSocketEndpoint& endpoint,
                          core::Duration ping_interval, session::SessionContext& context,
                          Responder& responder);

}  // namespace holler::http
