#include "broker/protocols/http/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "broker/core/text/text.h"
#include "broker/protocols/http/encodings.h"
#include "broker/protocols/http/event_stream.h"
#include "broker/protocols/http/forwarding.h"
#include "broker/protocols/http/protocol.h"
#include "broker/protocols/http/site_policy.h"

namespace holler::http {
namespace {

constexpr std::size_t kRequestWork = 16 * core::kKiB;
// A body, or an answer, that moves this far earns another timeout.
constexpr std::size_t kProgress = 64 * core::kKiB;
// Well within the minute after which proxies give up on a silent stream.
constexpr core::Duration kLongestSilence = std::chrono::seconds(15);

}  // namespace

using core::ErrorCode;

Session::Session(session::SessionContext& context, std::shared_ptr<const Settings> http)
    : context_(context),
      http_(std::move(http)),
      clock_(context_.transport().loop(), [this] { on_clock(); }) {
  if (!http_->proxies.empty()) {
    const net::Address peer = context_.transport().connection().peer_address();
    if (is_proxy(peer, http_->proxies)) proxy_ = std::make_unique<const net::Address>(peer);
  }
  restart_clock();
}

std::size_t Session::on_input(std::string_view input) {
  const std::size_t offered = input.size();
  bool had_begun = reader_ && reader_->has_begun();
  consuming_ = true;
  if (auto answer = std::exchange(exchange_.held_answer, {})) respond(std::move(*answer));
  while (is_reading() && read_from(input)) {
    had_begun &= reader_.has_value();
    if (context_.flow().may_continue()) continue;
    context_.flow().resume_later();  // A request may be complete without another byte.
    break;
  }
  consuming_ = false;
  if (!context_.transport().is_open()) reader_.reset();
  const bool is_new = !had_begun && reader_ && reader_->has_begun();
  if (is_new) restart_clock();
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
      if (body_since_restart_ >= kProgress) restart_clock();
      return false;
    case RequestReader::Step::kHead:
      begin_request();
      break;
    case RequestReader::Step::kComplete:
      phase_ = Phase::kAnswering;
      run(std::get<Call>(std::exchange(exchange_.call, {})));
      reader_.reset();
      break;
    case RequestReader::Step::kRefused:
      refuse_unreadable(reader_->failure());
      break;
  }
  return true;
}

void Session::refuse_unreadable(const RequestReader::Failure& failure) {
  exchange_.keep_alive = false;
  if (failure.error.code != ErrorCode::kWrongProtocol) {
    exchange_.cors_fields = cors_fields(reader_->request(), *http_);
    respond(refusal(failure.status, failure.error));
  } else if (has_answered_) {
    respond(
        refusal({ErrorCode::kSyntax, "this is no request; was the last Content-Length right?"}));
  } else {
    // As the line port says it, which the client library understands too.
    const session::BrokerInfo& broker = context_.broker();
    const std::string& came = failure.error.text;
    const auto port = broker.port_of(came == "frames" ? "frames" : "lines");
    context_.transport().send(
        fmt::format("-ERR {} port {} takes HTTP, and not {}{}\r\n", core::name(failure.error.code),
                    broker.port_of("http").value_or(0), came,
                    port && came != "TLS" ? fmt::format("; {} go to port {}", came, *port) : ""));
    context_.transport().close();
  }
}

void Session::begin_request() {
  context_.flow().spend(kRequestWork);
  Request& request = reader_->request();
  if (proxy_) {
    context_.transport().set_peer(find_client(request, *proxy_, http_->proxies));
    restore_host_and_scheme(request);
  }
  exchange_ = {.call = resolve(request),
               .cors_fields = cors_fields(request, *http_),
               .keep_alive = request.keep_alive,
               .wants_body = request.method != "HEAD",
               .wants_challenge = !request.field("x-requested-with")};
  const Call* call = std::get_if<Call>(&exchange_.call);
  exchange_.is_event_source = call != nullptr && call->route->operation == Operation::kEvents &&
                              exchange_.wants_body && request.lists("accept", kEventStreamType);
  core::Refusal error = is_public() ? std::nullopt : check_origin(request, *http_);
  if (!error) error = check_site(request, *http_);
  if (error) {
    refuse_and_log(*error);
  } else if (is_preflight(request)) {
    respond(Response{.content_type = "text/plain"});
  } else {
    identify_caller();
  }
}

// The console's files and the probes. The console must load to be able to show a refusal.
bool Session::is_public() const {
  return std::holds_alternative<Call>(exchange_.call) && login_needed() == Login::kIgnored;
}

// A browser hides most of these refusals, and it is the operator who can mend their cause.
void Session::refuse_and_log(const core::Error& error) {
  context_.transport().log_refusal(error.text);
  respond(refusal(error));
}

Login Session::login_needed() const {
  const Call* call = std::get_if<Call>(&exchange_.call);
  return call == nullptr ? Login::kIgnored : call->route->login;
}

// Each request stands alone, because a proxy sends those of many callers over one connection.
void Session::identify_caller() {
  const auto authorization = reader_->request().field("authorization");
  if (!authorization || login_needed() == Login::kIgnored || !context_.login().has_users()) {
    const std::string_view certified_name = context_.login().certified_name();
    const core::Refusal error = certified_name.empty()
                                    ? std::nullopt
                                    : context_.login().log_in_by_certificate(certified_name);
    if (certified_name.empty() || error) context_.login().log_out();
    // A certificate that names no user is as good as none.
    const bool is_over_cap = error && error->code == ErrorCode::kLimit;
    on_login(is_over_cap && login_needed() != Login::kIgnored ? error : std::nullopt);
  } else if (const auto credentials = decode_basic(*authorization)) {
    phase_ = Phase::kLoggingIn;
    context_.login().log_in(credentials->user, credentials->password);
  } else {
    respond(refusal({ErrorCode::kAuth, "Authorization is Basic, then USER:PASSWORD in base64"}));
  }
}

void Session::on_login(const core::Refusal& error) {
  const Request& request = reader_->request();
  const bool is_named =
      context_.login().user() != nullptr && !context_.login().user()->name.empty();
  if (!error && !is_named && !context_.login().is_required() && !is_public()) {
    if (const auto wrong_host = check_host(request, *http_)) {
      refuse_and_log(*wrong_host);
      return;
    }
  }
  core::Refusal objection = error;
  if (!objection && context_.login().user() == nullptr && login_needed() == Login::kRequired) {
    objection =
        context_.login().is_required()
            ? core::Error{ErrorCode::kAuth,
                          "log in with Basic authentication, as curl -u USER does"}
            : core::Error{
                  ErrorCode::kLimit,
                  "there are too many connections; try again later, or raise --max-connections"};
  }
  if (objection) {
    respond(refusal(*objection));
  } else if (auto* response = std::get_if<Response>(&exchange_.call)) {
    respond(std::move(*response));
  } else {
    phase_ = Phase::kBody;
    if (std::get<Call>(exchange_.call).route->operation != Operation::kPublish) {
      reader_->ignore_body();
    }
    if (!reader_->awaits_body()) return;
    restart_clock();
    if (request.is_http_1_1 &&
        core::equal_ignoring_case(request.field("expect").value_or(""), "100-continue")) {
      context_.transport().send(kContinue);
    }
  }
}

void Session::respond(Response response) {
  // Nothing of a refused body is read, so where the next request begins is not known.
  if (reader_ && reader_->awaits_body()) exchange_.keep_alive = false;
  write(std::move(response));
  const bool keep_alive = std::exchange(exchange_, {}).keep_alive;
  reader_.reset();
  phase_ = Phase::kHead;
  has_answered_ = true;
  restart_clock();
  if (!keep_alive) {
    context_.transport().close();
  } else if (!consuming_) {
    context_.flow().resume_later();
  }
}

void Session::write(Response response) {
  // After any status but 200 a browser gives up for good, though these two refusals may pass.
  if (exchange_.is_event_source && (response.status == 429 || response.status == 503)) {
    exchange_.keep_alive = false;
    context_.transport().send(encode_stream_head(exchange_.cors_fields) +
                              encode_retry(response.body));
    return;
  }
  response.fields += exchange_.cors_fields;
  if (response.status == 401 && exchange_.wants_challenge) {
    response.fields += field_line("WWW-Authenticate", R"(Basic realm="Holler", charset="UTF-8")");
  }
  std::string bytes = encode_head(response, exchange_.keep_alive);
  if (exchange_.wants_body) bytes += response.body;
  context_.transport().send(bytes);
}

void Session::on_end_of_input() {
  const bool has_all_it_needs = phase_ == Phase::kLoggingIn || phase_ == Phase::kAnswering ||
                                (phase_ == Phase::kBody && !reader_->awaits_body());
  if (has_all_it_needs) return;
  if (reader_ && reader_->has_begun()) {
    context_.transport().close(
        {ErrorCode::kSyntax, "the request stopped short, so it was not run"});
  } else {
    context_.transport().close();
  }
}

void Session::on_closing(bool discard_backlog) {
  // A farewell would pass for the answer to a request that has been run, or is yet to be sent.
  const bool is_mid_request = reader_ && reader_->has_begun() && phase_ != Phase::kAnswering;
  leaves_in_silence_ =
      discard_backlog && (!is_mid_request || context_.transport().connection().backlog() > 0);
  if (auto answer = std::exchange(exchange_.held_answer, {})) write(std::move(*answer));
  if (!consuming_) reader_.reset();
  restart_clock();
}

void Session::write_final_error(const core::Error& error) {
  exchange_.keep_alive = false;
  if (phase_ == Phase::kStreaming) {
    context_.transport().send(encode_notice("end", error));
  } else if (!leaves_in_silence_) {
    write(refusal(error));
  }
}

core::Duration Session::longest_silence() const {
  return std::min(http_->timeout, kLongestSilence);
}

void Session::restart_clock() {
  body_since_restart_ = 0;
  clock_.start(phase_ == Phase::kStreaming ? longest_silence() : http_->timeout);
}

void Session::on_clock() {
  restart_clock();
  const bool has_backlog = context_.transport().connection().backlog() > 0;
  if (context_.transport().is_open() && phase_ == Phase::kStreaming) {
    if (!has_backlog) context_.transport().send(kHeartbeat);
  } else if (has_backlog) {
    const std::uint64_t taken = context_.transport().connection().bytes_taken();
    if (taken < std::exchange(taken_at_last_look_, taken) + kProgress)
      context_.transport().output().abort();
  } else if (!is_reading() || context_.flow().is_input_suspended()) {
    return;
  } else if (reader_ && reader_->has_begun()) {
    context_.transport().close(
        {ErrorCode::kTimeout,
         "the rest of the request did not come within " + core::format_duration(http_->timeout)});
  } else {
    context_.transport().close();
  }
}

session::Protocol protocol(Settings settings) {
  return {.name = "http",
          .port_key = "http_port",
          .default_port_offset = 2,
          .logs_in_each_request = true,
          .make_session = [http = std::make_shared<const Settings>(std::move(settings))](
                              session::SessionContext& context) {
            return std::make_unique<Session>(context, http);
          }};
}

}  // namespace holler::http
