#include "broker/protocols/line/protocol.h"

#include <memory>

#include "broker/protocols/line/session.h"

namespace holler::line {

session::Protocol protocol() {
  return {.name = "lines",
          .port_key = "port",
          .port_help = "Port for lines; 0 picks a free one, off closes it",
          .default_port_offset = 0,
          .websocket = session::WebSocketEndpoint{.path = "/ws", .connection_type = "websocket"},
          .make_session = [](session::SessionContext& context) {
            return std::make_unique<Session>(context);
          }};
}

}  // namespace holler::line
