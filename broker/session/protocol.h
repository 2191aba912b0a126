#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "broker/session/session.h"

namespace holler::session {

class SessionContext;

// How the broker slows a client whose messages come faster than they can be passed on.
enum class Pacing : std::uint8_t {
  kByReading,  // It stops reading the socket, so the client can do nothing else meanwhile.
  kByCredit,   // It reads on, and the session grants no credit while FlowControl::is_paused().
};

// Where the HTTP port offers a protocol over WebSocket.
struct WebSocketEndpoint {
  std::string_view path;
  std::string_view subprotocol;      // Empty if none is negotiated.
  std::string_view connection_type;  // Stands for the protocol's name in connection listings.
};

// Describes a wire protocol to the broker. The views must point to constants.
struct Protocol {
  std::string_view name;      // In logs, listings and --tls-ports.
  std::string_view port_key;  // The setting that holds its port.
  // Its default port, counted from the line protocol's. Without one it is off until a port is set.
  std::optional<int> default_port_offset;
  std::optional<WebSocketEndpoint> websocket;
  Pacing pacing = Pacing::kByReading;
  // If set, the session and not the broker limits the time and input allowed before a login.
  bool logs_in_each_request = false;
  // Called for each connection, on the thread that serves it. The context outlives the session.
  std::function<std::unique_ptr<Session>(SessionContext&)> make_session;
};

}  // namespace holler::session
