#pragma once

#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/storage.h"

namespace holler::http {

// Answers a request for any route under /v1/exchanges.
void run_exchange_handler(const Call& call, session::Storage& storage, Responder& responder);

}  // namespace holler::http
