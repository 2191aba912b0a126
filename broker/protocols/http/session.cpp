#include "broker/protocols/http/session.h"

#include <fmt/format.h>

#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/http/api_handlers.h"
#include "broker/protocols/http/authentication.h"
#include "broker/protocols/http/codec/forwarding.h"
#include "broker/protocols/http/codec/server_sent_events.h"
#include "broker/protocols/http/codec/site_policy.h"

namespace holler::http {

using core::ErrorCode;

constexpr std::size_t kRequestWork = 16 * core::kKiB;
// The timeout starts again whenever a request's body or a response has advanced by this much.
constexpr std::size_t kMinProgress = 64 * core::kKiB;

namespace {

// Some clients send {} or null with every POST.
bool has_options_in_body(const Route& route, const Request& request) {
  return !route.reads_body() && !route.parameters.empty() &&
         request.field("content-type").value_or("").starts_with("application/json") &&
         core::parse_number(request.field("content-length").value_or("")) >
             std::string_view("null").size();
}

}  // namespace

Session::Session(session::SessionContext& context, std::shared_ptr<const Settings> settings)
    : context_(context), settings_(std::move(settings)) {
  if (!settings_->proxies.empty()) {
    const net::Address peer = transport_.connection().peer_address();
    if (is_proxy(peer, settings_->proxies)) proxy_ = std::make_unique<const net::Address>(peer);
  }
  restart_timer();
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  bool had_begun = is_mid_request();
  is_in_on_input_ = true;
  if (auto response = std::exchange(held_response_, {})) respond(std::move(*response));
  batches_.resume();
  while (is_reading() && read_from(input)) {
    had_begun &= reader_.has_value();
    if (context_.flow().may_continue()) continue;
    context_.flow().resume_later();  // A request may be complete without another byte.
    break;
  }
  is_in_on_input_ = false;
  if (!transport_.is_open()) reader_.reset();
  const bool is_new = !had_begun && is_mid_request();
  if (is_new) restart_timer();
  context_.flow().set_unfinished_input(reader_ ? reader_->size() : 0, is_new);
  return phase_ == Phase::kStreaming ? offered : offered - input.size();
}

bool Session::read_from(std::string_view& input) {
  if (!reader_ && input.empty()) return false;
  if (!reader_) reader_.emplace(context_.broker().limits.max_payload);
  const std::size_t offered = input.size();
  const RequestReader::Step step = reader_->read(input);
  context_.flow().spend(8 * (offered - input.size()));
  switch (step) {
    case RequestReader::Step::kNeedMore:
      if (phase_ == Phase::kBody) body_since_restart_ += offered;
      if (body_since_restart_ >= kMinProgress) restart_timer();
      return false;
    case RequestReader::Step::kHead:
      on_head();
      break;
    case RequestReader::Step::kComplete:
      run(std::get<Call>(std::exchange(call_or_refusal_, {})));
      break;
    case RequestReader::Step::kRefused:
      refuse_unreadable(reader_->failure());
      break;
  }
  return true;
}

void Session::refuse_unreadable(const RequestReader::Failure& failure) {
  response_options_.keep_alive = false;
  if (failure.error.code != ErrorCode::kWrongProtocol) {
    response_options_.cors_fields = cors_fields(reader_->request(), *settings_);
    response_options_.is_management = is_management_path(reader_->request().path);
    respond(error_response(failure.status, failure.error));
  } else if (has_responded_) {
    refuse({ErrorCode::kSyntax, "this is no request; was the last Content-Length right?"});
  } else {
    // In the line protocol's error format, which the client library understands too.
    const std::string& protocol = failure.error.text;
    const auto port = context_.broker().port_of(protocol);
    transport_.send(fmt::format("-ERR {} port {} takes HTTP, and not {}{}\r\n",
                                core::name(failure.error.code),
                                context_.broker().port_of("http").value_or(0), protocol,
                                port ? fmt::format("; {} go to port {}", protocol, *port) : ""));
    transport_.close();
  }
}

void Session::on_head() {
  context_.flow().spend(kRequestWork);
  Request& request = reader_->request();
  if (proxy_) {
    transport_.set_peer(find_client(request, *proxy_, settings_->proxies));
    restore_host_and_scheme(request);
  }
  call_or_refusal_ =
      resolve(request, /*is_websocket_path=*/settings_->find_websocket(request.path) != nullptr);
  const Call* call = std::get_if<Call>(&call_or_refusal_);
  const bool is_console = request.field("x-requested-with") == "console" ||
                          (call != nullptr && call->route->path == "/") ||
                          request.path == "/favicon.ico";
  transport_.set_name(is_console ? "console" : "");
  const bool wants_body = request.method != "HEAD";
  response_options_ = {
      .cors_fields = cors_fields(request, *settings_),
      .keep_alive = request.keep_alive,
      .wants_body = wants_body,
      .wants_challenge = !request.field("x-requested-with") && !token_of(request, parameters()),
      .is_event_source = call != nullptr && call->route->operation == Operation::kEvents &&
                         wants_body && request.lists("accept", kEventStreamType),
      .is_management = is_management_path(request.path)};
  core::Refusal error = is_public() ? std::nullopt : check_origin(request, *settings_);
  if (!error) error = check_site(request, *settings_);
  if (error) {
    refuse_and_log(*error);
  } else if (is_preflight(request)) {
    respond({.content_type = "text/plain"});
  } else {
    phase_ = Phase::kLoggingIn;
    const LoginOutcome attempt =
        log_in_caller(request, login_policy(), context_.login(), parameters());
    if (!attempt.checks_password) on_login(attempt.refusal);
  }
}

LoginPolicy Session::login_policy() const {
  const Call* call = std::get_if<Call>(&call_or_refusal_);
  return call == nullptr ? LoginPolicy::kIgnored : call->route->login;
}

const Fields& Session::parameters() const {
  static const Fields kNone;
  const Call* call = std::get_if<Call>(&call_or_refusal_);
  return call == nullptr ? kNone : call->parameters;
}

core::Refusal Session::enter_namespace() {
  if (is_public() || response_options_.is_management) return std::nullopt;
  const Call& call = std::get<Call>(call_or_refusal_);
  const std::optional<std::string>& name = call.namespace_name;
  // An unset variable in a script must not lead into the user's first namespace.
  if (name && name->empty()) return core::check_namespace_name(*name);
  session::Login& login = context_.login();
  return call.route->only_watches() ? login.look_into_namespace(name.value_or(""))
                                    : login.choose_namespace(name.value_or(""));
}

// The console's files and the health checks. The console must load to be able to show a refusal.
bool Session::is_public() const {
  return std::holds_alternative<Call>(call_or_refusal_) && login_policy() == LoginPolicy::kIgnored;
}

// A browser hides most of these refusals, and only the operator can fix their cause.
void Session::refuse_and_log(const core::Error& error) {
  transport_.log_refusal(error.text);
  refuse(error);
}

void Session::on_login(const core::Refusal& error) {
  const Request& request = reader_->request();
  const bool checks_host = is_anonymous(context_.login()) && !is_public();
  if (error) {
    refuse(*error);
  } else if (const auto wrong_host = checks_host ? check_host(request, *settings_) : std::nullopt) {
    refuse_and_log(*wrong_host);
  } else if (const auto not_admitted = check_admitted(login_policy(), context_.login())) {
    refuse(*not_admitted);
  } else if (auto* no_route = std::get_if<Response>(&call_or_refusal_)) {
    respond(std::move(*no_route));
  } else if (has_options_in_body(*std::get<Call>(call_or_refusal_).route, request)) {
    refuse({ErrorCode::kSyntax, "this takes its options in the query, and no JSON body"});
  } else if (const auto kept_out = enter_namespace()) {
    refuse(*kept_out);
  } else {
    phase_ = Phase::kBody;
    if (!std::get<Call>(call_or_refusal_).route->reads_body()) reader_->ignore_body();
    if (!reader_->awaits_body()) return;
    restart_timer();
    if (request.is_http_1_1 &&
        core::equal_ignoring_case(request.field("expect").value_or(""), "100-continue")) {
      transport_.send(kContinue);
    }
  }
}

void Session::run(const Call& call) {
  phase_ = Phase::kHandling;
  const Request& request = reader_->request();
  if (call.route->operation == Operation::kEvents) {
    events_.start(call, request);
  } else if (call.route->operation == Operation::kRequest) {
    requester_.start(call, request);
  } else if (call.route->operation == Operation::kClaim) {
    claimer_.start(call);
  } else if (call.route->operation == Operation::kPublishBatch) {
    batches_.start(request);
  } else if (call.route->operation == Operation::kManagement) {
    management_.start(request, settings_->timeout);
  } else {
    run_handler(call, request, *settings_, context_, *this);
  }
  reader_.reset();
}

void Session::respond(Response response) {
  // The body of a refused request is not read, so the start of the next request is unknown.
  if (reader_ && reader_->awaits_body()) response_options_.keep_alive = false;
  write(std::move(response));
  finish_request();
}

void Session::begin_response(Response response) {
  std::string bytes = encode_response(std::move(response), response_options_);
  bytes.pop_back();
  is_mid_response_ = true;
  transport_.send(bytes);
}

void Session::end_response() {
  is_mid_response_ = false;
  transport_.send("\n");
  finish_request();
}

void Session::finish_request() {
  const bool keep_alive = std::exchange(response_options_, {}).keep_alive;
  call_or_refusal_ = {};
  reader_.reset();
  phase_ = Phase::kHead;
  has_responded_ = true;
  restart_timer();
  if (!keep_alive) {
    transport_.close();
  } else if (!is_in_on_input_) {
    context_.flow().resume_later();
  }
}

void Session::respond_when_unpaused(Response response) {
  if (context_.flow().is_paused()) {
    held_response_ = std::move(response);
  } else {
    respond(std::move(response));
  }
}

bool Session::begin_stream() {
  transport_.send(encode_stream_head(response_options_.cors_fields));
  if (!response_options_.wants_body) {
    transport_.close();
    return false;
  }
  phase_ = Phase::kStreaming;
  restart_timer();
  return true;
}

void Session::write(Response response) {
  if (response_options_.is_management) management::reword_error(response);
  if (is_retry(response, response_options_)) response_options_.keep_alive = false;
  transport_.send(encode_response(std::move(response), response_options_));
}

void Session::on_draining() {
  events_.warn_if_draining();
  claimer_.stop_waiting();
}

void Session::on_end_of_input() {
  claimer_.stop_waiting();
  const bool needs_no_input = phase_ == Phase::kLoggingIn || phase_ == Phase::kHandling ||
                              (phase_ == Phase::kBody && !reader_->awaits_body());
  if (needs_no_input) return;
  is_mid_request()
      ? transport_.close({ErrorCode::kSyntax, "the request stopped short, so it was not run"})
      : transport_.close();
}

void Session::on_closing(bool discard_backlog) {
  // A final error is left out where the client would mistake it for the response to a request that
  // has already run, or to its next request.
  const bool has_unrun_request = is_mid_request() && phase_ != Phase::kHandling;
  omits_final_error_ =
      discard_backlog && (!has_unrun_request || transport_.connection().backlog() > 0);
  if (auto response = std::exchange(held_response_, {})) write(std::move(*response));
  if (auto response = discard_backlog ? std::nullopt : batches_.cut_short()) {
    response_options_.keep_alive = false;
    omits_final_error_ = true;
    write(std::move(*response));
  }
  if (!is_in_on_input_) reader_.reset();
  restart_timer();
}

void Session::write_final_error(const core::Error& error) {
  response_options_.keep_alive = false;
  if (phase_ == Phase::kStreaming) {
    transport_.send(encode_notice("end", error));
  } else if (!omits_final_error_ && !is_mid_response_) {
    write(error_response(error));
  }
}

void Session::restart_timer() {
  body_since_restart_ = 0;
  timer_.start(phase_ == Phase::kStreaming ? settings_->keep_alive_interval() : settings_->timeout);
}

void Session::on_timer() {
  restart_timer();
  const bool has_backlog = transport_.connection().backlog() > 0;
  if (transport_.is_open() && phase_ == Phase::kStreaming) {
    if (!has_backlog) transport_.send(kHeartbeat);
  } else if (has_backlog) {
    const std::uint64_t taken = transport_.connection().bytes_taken();
    if (taken < std::exchange(taken_at_last_timeout_, taken) + kMinProgress) {
      transport_.output().abort();
    }
  } else if (!is_reading() || context_.flow().is_input_suspended()) {
    // Its caller has most likely gone, and the request's own timeout may be a day.
    if (requester_.is_waiting() && transport_.connection().has_input_ended()) transport_.close();
  } else if (is_mid_request()) {
    transport_.close({ErrorCode::kTimeout, "the rest of the request did not come within " +
                                               core::format_duration(settings_->timeout)});
  } else {
    transport_.close();
  }
}

}  // namespace holler::http
