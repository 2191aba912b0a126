#pragma once

#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/storage.h"

namespace holler::http {

// Answers a request for any route under /v1/queues or /v1/claims, but for a claim itself.
void run_queue_handler(const Call& call, std::string_view body, session::Storage& storage,
                       Responder& responder);

}  // namespace holler::http
