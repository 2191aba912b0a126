#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/context.h"
#include "broker/session/sinks.h"

namespace holler::http {

// Runs POST /v1/requests/TOPIC: publishes the body, and responds with the first reply.
class Requester final : public session::ReplySink {
 public:
  Requester(session::SessionContext& context, Responder& responder)
      : context_(context), responder_(responder) {}

  void start(const Call& call, const Request& request);
  bool is_waiting() const { return is_waiting_; }

 private:
  std::size_t on_reply(std::uint64_t request, const core::Message& reply) override;
  void on_request_failed(std::uint64_t request, const core::Error& error) override;

  session::SessionContext& context_;
  Responder& responder_;
  std::uint64_t last_request_ = 0;
  bool is_waiting_ = false;
};

}  // namespace holler::http
