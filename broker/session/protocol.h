#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/config/setting.h"
#include "broker/net/websocket/websocket.h"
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
  net::MessageType messages = net::MessageType::kText;
};

struct OpenPort {
  std::string service;  // The protocol's name.
  std::uint16_t number = 0;
  bool tls = false;
};

// Everywhere that clients can connect.
struct Listeners {
  std::vector<OpenPort> ports;
  std::vector<WebSocketEndpoint> websockets;  // Also of protocols whose own port is off.
};

// Describes a wire protocol to the broker; docs/adding-a-protocol.md has an example. The views must
// point to constants.
struct Protocol {
  std::string_view name;       // In logs, listings and --tls-ports.
  std::string_view port_key;   // The setting that holds its port.
  std::string_view port_help;  // That setting's line in --help.
  // Its default port, counted from the line protocol's. Without one it is off until a port is set.
  std::optional<int> default_port_offset;
  std::optional<WebSocketEndpoint> websocket;
  Pacing pacing = Pacing::kByReading;
  // If set, the session and not the broker limits the time and input allowed before a login.
  bool logs_in_each_request = false;
  // Its session calls Login::choose_namespace() after each login, and before it does anything else.
  // Otherwise a login itself takes a place in the user's first namespace.
  bool chooses_namespace = false;
  // Its clients may connect anew to settle a job, so its port stays open while a stop waits for
  // that.
  bool settles_on_new_connections = false;
  // Its own settings. Bind them to an object that `make_session` keeps alive, and make a new one
  // for each Protocol: a reload reads the file into a second Protocol, to compare the two.
  std::vector<core::Setting> settings;
  // If set, called once when the ports are open, before the first session is made.
  std::function<void(const Listeners&)> on_listening;
  // Called for each connection, on the thread that serves it. The context outlives the session.
  std::function<std::unique_ptr<Session>(SessionContext&)> make_session;
};

}  // namespace holler::session
