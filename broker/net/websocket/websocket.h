#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/text/units.h"
#include "broker/net/framing.h"

// The server's side of RFC 6455, without extensions.
namespace holler::net {

constexpr std::string_view kWebSocketVersion = "13";

// How a session's byte stream maps to WebSocket messages. A message of the other type ends the
// connection.
enum class MessageType : std::uint8_t {
  kText,    // Each line is one message, without its LF.
  kBinary,  // The bytes pass unchanged, and message boundaries mean nothing, as in MQTT.
};

// The Sec-WebSocket-Accept that answers a Sec-WebSocket-Key; nothing if that is malformed.
std::optional<std::string> websocket_accept(std::string_view key);

// A frame that announces more than `max_frame_size` bytes ends the input at once.
std::unique_ptr<Framing> make_websocket(MessageType type, std::size_t max_frame_size,
                                        core::Duration ping_interval);

}  // namespace holler::net
