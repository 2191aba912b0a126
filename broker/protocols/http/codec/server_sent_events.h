#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/core/message/delivery.h"

// Server-Sent Events. All data is JSON on one line, so no payload can pose as a field.
namespace holler::http {

constexpr std::string_view kEventStreamType = "text/event-stream";
constexpr std::string_view kHeartbeat = ":\n\n";

core::Block encode_events(const core::Batch& batch, core::BlockPool& pool);
std::string encode_notice(std::string_view event, const core::Error& error);
// A whole stream that asks its reader to come back soon. `error_line` is a refusal's body.
std::string encode_retry(std::string_view error_line);
std::string encode_id(std::uint64_t seq);

}  // namespace holler::http
