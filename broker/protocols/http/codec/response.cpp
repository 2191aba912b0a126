#include "broker/protocols/http/codec/response.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <boost/beast/http/status.hpp>
#include <ctime>

#include "broker/protocols/http/codec/json.h"
#include "broker/protocols/http/codec/server_sent_events.h"
#include "broker/protocols/http/console/assets.h"

namespace holler::http {
namespace {

int status_for(core::ErrorCode code) {
  using enum core::ErrorCode;
  switch (code) {
    case kAuth:
      return 401;
    case kDenied:
      return 403;
    case kNoQueue:
    case kNoJob:
    case kNotFound:
    case kNotKept:
      return 404;
    case kTimeout:
      return 408;
    case kConflict:
    case kLocked:
      return 409;
    case kTooLong:
      return 413;
    case kLimit:
    case kQueueFull:
    case kSlowConsumer:
      return 429;
    case kShuttingDown:
    case kStorage:
      return 503;
    default:
      return 400;
  }
}

std::string reason_for(int status) {
  if (status == 413) return "Content Too Large";  // Beast has the name from before RFC 9110.
  namespace beast_http = boost::beast::http;
  return std::string(beast_http::obsolete_reason(static_cast<beast_http::status>(status)));
}

// The status line and the fields that every response has.
std::string begin_head(int status, std::string_view content_type, bool keep_alive) {
  return fmt::format(
      "HTTP/1.1 {} {}\r\nDate: {:%a, %d %b %Y %T} GMT\r\nContent-Type: {}\r\nConnection: {}\r\n"
      "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nX-Frame-Options: DENY\r\n"
      "Content-Security-Policy: {}\r\n",
      status, reason_for(status), fmt::gmtime(std::time(nullptr)), content_type,
      keep_alive ? "keep-alive" : "close", kContentSecurityPolicy);
}

}  // namespace

std::string field_line(std::string_view name, std::string_view value) {
  return fmt::format("{}: {}\r\n", name, value);
}

Response error_response(const core::Error& error) {
  return error_response(status_for(error.code), error);
}

Response error_response(int status, const core::Error& error) {
  return {.status = status, .body = to_json(error).line(), .error = error};
}

bool is_retry(const Response& response, const ResponseOptions& options) {
  return options.is_event_source && (response.status == 429 || response.status == 503);
}

std::string encode_response(Response response, const ResponseOptions& options) {
  if (is_retry(response, options)) {
    return encode_stream_head(options.cors_fields) + encode_retry(response.body);
  }
  response.fields += options.cors_fields;
  if (response.status == 401 && options.wants_challenge) {
    response.fields += field_line("WWW-Authenticate", R"(Basic realm="Holler", charset="UTF-8")");
  }
  if (response.status != 204)
    response.fields += field_line("Content-Length", std::to_string(response.body.size()));
  return fmt::format("{}{}\r\n{}",
                     begin_head(response.status, response.content_type, options.keep_alive),
                     response.fields, options.wants_body ? std::string_view(response.body) : "");
}

// Not chunked, so that all readers can share one encoding. The last field stops nginx buffering.
std::string encode_stream_head(std::string_view fields) {
  return fmt::format("{}{}X-Accel-Buffering: no\r\n\r\n",
                     begin_head(200, kEventStreamType, /*keep_alive=*/false), fields);
}

}  // namespace holler::http
