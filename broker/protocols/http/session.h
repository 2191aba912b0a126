#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>

#include "broker/net/events.h"
#include "broker/protocols/http/claimer.h"
#include "broker/protocols/http/codec/request_reader.h"
#include "broker/protocols/http/codec/routes.h"
#include "broker/protocols/http/event_stream.h"
#include "broker/protocols/http/management/api.h"
#include "broker/protocols/http/publish_handlers.h"
#include "broker/protocols/http/requester.h"
#include "broker/protocols/http/responder.h"
#include "broker/protocols/http/settings.h"
#include "broker/session/context.h"
#include "broker/session/session.h"

namespace holler::http {

// One HTTP connection. It takes one request at a time through its phases, with their timeouts: read
// the head, authenticate, read the body, run a handler, respond. All of it runs on the
// connection's thread.
// NOLINTNEXTLINE(misc-multiple-inheritance): Responder is an interface, plus two helpers.
class Session final : public session::Session, private Responder {
 public:
  Session(session::SessionContext& context, std::shared_ptr<const Settings> settings);

 private:
  enum class Phase : std::uint8_t { kHead, kLoggingIn, kBody, kHandling, kStreaming };

  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  void write_final_error(const core::Error& error) override;
  session::Sinks sinks() override { return {&events_, &requester_, &management_}; }
  void on_closing(bool discard_backlog) override;
  void on_login(const core::Refusal& error) override;
  bool is_between_logins() const override {
    return phase_ == Phase::kHead || phase_ == Phase::kLoggingIn;
  }
  void on_closed() override {
    claimer_.on_closed();
    management_.on_closed();
  }
  void on_draining() override;
  void on_resumed() override { restart_timer(); }

  void respond(Response response) override;
  void respond_when_unpaused(Response response) override;
  void begin_response(Response response) override;
  void end_response() override;
  bool begin_stream() override;

  bool is_reading() const {
    return transport_.is_open() && (phase_ == Phase::kHead || phase_ == Phase::kBody);
  }
  bool is_mid_request() const { return reader_ && reader_->has_begun(); }
  // False if it needs more input.
  bool read_from(std::string_view& input);
  void refuse_unreadable(const RequestReader::Failure& failure);
  void on_head();
  void run(const Call& call);
  LoginPolicy login_policy() const;
  const Fields& parameters() const;
  core::Refusal enter_namespace();
  bool is_public() const;
  void refuse_and_log(const core::Error& error);
  void write(Response response);
  void finish_request();
  void restart_timer();
  void on_timer();

  session::SessionContext& context_;
  session::Transport& transport_ = context_.transport();
  const std::shared_ptr<const Settings> settings_;
  std::unique_ptr<const net::Address> proxy_;  // The peer, if it is a configured HTTP proxy.
  EventStream events_{context_, *this};
  Requester requester_{context_, *this};
  BatchPublisher batches_{context_, *this};
  Claimer claimer_{context_, *this};
  management::Api management_{context_, *this, claimer_};
  net::Timer timer_{transport_.loop(), [this] { on_timer(); }};

  // The current request. The reader is freed as soon as a handler has seen it.
  std::optional<RequestReader> reader_;
  std::variant<Call, Response> call_or_refusal_;  // Refused if no route matches.
  ResponseOptions response_options_;
  std::optional<Response> held_response_;

  std::size_t body_since_restart_ = 0;       // Bytes received since the timer was restarted.
  std::uint64_t taken_at_last_timeout_ = 0;  // Bytes of output that the client had read by then.
  Phase phase_ = Phase::kHead;
  bool has_responded_ = false;
  bool is_mid_response_ = false;
  bool is_in_on_input_ = false;  // The request may then be in use further up the stack.
  bool omits_final_error_ = false;
};

}  // namespace holler::http
