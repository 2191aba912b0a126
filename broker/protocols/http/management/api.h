#pragma once

#include <cstddef>
#include <memory>

#include "broker/protocols/http/codec/request.h"
#include "broker/protocols/http/responder.h"
#include "broker/session/context.h"
#include "broker/session/sinks.h"

namespace holler::http::management {

class ApiCall;
class Getter;

// Serves RabbitMQ's management routes, under /api/, on one HTTP connection. The caller has logged
// in.
class Api final : public session::JobSink {
 public:
  // A connection has one JobSink, so this passes on to `other_jobs` what it did not ask for.
  Api(session::SessionContext& context, Responder& responder, session::JobSink& other_jobs);
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;
  ~Api();

  // `timeout` is how long the client may take nothing of a response.
  void start(const Request& request, core::Duration timeout);
  void on_closed();

 private:
  std::size_t on_job(const engine::JobDelivery& job) override;
  bool takes_after_end_of_input(const engine::JobDelivery& job) const override;
  void on_consumer_ended(const engine::ConsumerEnded& ended) override {
    other_jobs_.on_consumer_ended(ended);
  }

  session::SessionContext& context_;
  Responder& responder_;
  session::JobSink& other_jobs_;
  std::weak_ptr<ApiCall> call_;     // The last one.
  std::unique_ptr<Getter> getter_;  // Of the last get.
};

// Gives RabbitMQ's form to an error that came before any route ran, such as a refused login.
void reword_error(Response& response);

}  // namespace holler::http::management
