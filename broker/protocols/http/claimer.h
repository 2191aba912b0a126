#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "broker/net/events.h"
#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/context.h"
#include "broker/session/sinks.h"

namespace holler::http {

// Runs POST /v1/queues/NAME/claim. For as long as the request waits, the connection is a consumer
// of the queue. The jobs in the response are detached from the connection, so that their worker may
// close it, and settle them on any other.
class Claimer final : public session::JobSink {
 public:
  Claimer(session::SessionContext& context, Responder& responder)
      : context_(context), responder_(responder) {}

  void start(const Call& call);
  // Ends the wait of the claim that is under way, if there is one.
  void stop_waiting();
  void on_closed() { claim_.reset(); }

 private:
  struct Claim {
    std::string queue;
    core::Tag tag = core::kUntagged;
    core::Duration wait{0};  // What is left of it once the timer has fired.
    std::vector<Json> jobs;
    std::vector<engine::DeliveryId> deliveries;
    bool is_consuming = false;
  };

  std::size_t on_job(const engine::JobDelivery& job) override;
  void on_consumer_ended(const engine::ConsumerEnded& ended) override;

  bool is_current(core::Tag tag) const { return claim_ && claim_->tag == tag; }
  void wait_more();
  void on_timer();
  void respond();
  void refuse(const core::Error& error);

  session::SessionContext& context_;
  Responder& responder_;
  core::Tag last_tag_ = core::kUntagged;
  std::unique_ptr<Claim> claim_;
  std::unique_ptr<net::Timer> timer_;  // Made for the first claim.
};

}  // namespace holler::http
