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
  std::string fields;  // Further lines for its head.
};

// The error as JSON, under the status that suits its code.
Response refusal(const core::Error& error);
Response refusal(int status, const core::Error& error);

// The head of a response that has this body.
std::string encode_head(const Response& response, bool keep_alive);
// The head of an event stream, which ends when its connection does.
std::string encode_stream_head(std::string_view fields);

constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

}  // namespace holler::http
