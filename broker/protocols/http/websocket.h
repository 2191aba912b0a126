#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/text/units.h"
#include "broker/net/framing.h"

// The server's side of RFC 6455, without extensions.
namespace holler::http {

constexpr std::string_view kWebSocketVersion = "13";

// The Sec-WebSocket-Accept that answers a Sec-WebSocket-Key; nothing if that is malformed.
std::optional<std::string> websocket_accept(std::string_view key);

// A frame that announces more than `largest_frame` bytes ends the input at once.
std::unique_ptr<net::Framing> make_websocket(std::size_t largest_frame,
                                             core::Duration ping_interval);

}  // namespace holler::http
