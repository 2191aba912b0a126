#pragma once

#include <string>
#include <string_view>

#include "broker/core/error.h"

namespace holler::http {

// One line of a head. Neither part may have a line end.
std::string field_line(std::string_view name, std::string_view value);

struct Response {
  int status = 200;
  std::string body;
  std::string_view content_type = "application/json";
  std::string fields;   // Further lines for its head.
  core::Refusal error;  // What the body says, if error_response() made it.
};

// The error as JSON, under the status that suits its code.
Response error_response(const core::Error& error);
Response error_response(int status, const core::Error& error);

// What a request determines about the encoding of its response.
struct ResponseOptions {
  std::string cors_fields;
  bool keep_alive = false;
  bool wants_body = true;
  bool wants_challenge = true;   // A 401 has WWW-Authenticate, so a browser asks for a password.
  bool is_event_source = false;  // The client is a browser's EventSource.
  bool is_management = false;    // The client expects errors in RabbitMQ's form.
};

// An EventSource gives up for good after any status but 200. So a refusal that may be temporary is
// sent to it as a stream that asks it to retry, after which the connection must close.
bool is_retry(const Response& response, const ResponseOptions& options);
std::string encode_response(Response response, const ResponseOptions& options);
// The head of an event stream, which ends when its connection does.
std::string encode_stream_head(std::string_view fields);

constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

}  // namespace holler::http
