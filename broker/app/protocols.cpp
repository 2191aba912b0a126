#include "broker/app/protocols.h"

#include "broker/protocols/amqp/protocol.h"
#include "broker/protocols/frame/protocol.h"
#include "broker/protocols/http/protocol.h"
#include "broker/protocols/line/protocol.h"

namespace holler::app {

// Help, logs and errors list them in this order.
std::vector<session::Protocol> built_in_protocols() {
  return {
      line::protocol(),
      frame::protocol(),
      http::protocol(),
      amqp::protocol(),
  };
}

}  // namespace holler::app
