#pragma once

#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/context.h"

// A caller that opens a new connection each time can be slowed only by a late response, so these
// two hold theirs back while the client is paused.
namespace holler::http {

void publish(const Call& call, const Request& request, session::SessionContext& context,
             Responder& responder);
// Each message is accepted or refused on its own.
void publish_batch(const Request& request, session::SessionContext& context, Responder& responder);

}  // namespace holler::http
