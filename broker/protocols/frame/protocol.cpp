#include "broker/protocols/frame/protocol.h"

#include <memory>

#include "broker/protocols/frame/session.h"

namespace holler::frame {

session::Protocol protocol() {
  return {.name = "frames",
          .port_key = "frame_port",
          .port_help = "Port for Protocol Buffers frames",
          .default_port_offset = 1,
          .pacing = session::Pacing::kByCredit,
          .chooses_namespace = true,
          .make_session = [](session::SessionContext& context) {
            return std::make_unique<Session>(context);
          }};
}

}  // namespace holler::frame
