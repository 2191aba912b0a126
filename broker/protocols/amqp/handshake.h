#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>

#include "broker/protocols/amqp/codec/error.h"
#include "broker/protocols/amqp/codec/methods.h"
#include "broker/protocols/amqp/connection_state.h"
#include "broker/protocols/amqp/frame_writer.h"
#include "broker/session/context.h"

namespace holler::amqp {

// Takes a connection from the protocol header through login and tuning to connection.open. The
// session destroys it when the connection is open.
class Handshake {
 public:
  // `start_heartbeats` is called if the client asks for them.
  Handshake(session::SessionContext& session, FrameWriter& writer, ConnectionState& state,
            std::function<void(core::Duration)> start_heartbeats)
      : session_(session),
        writer_(writer),
        state_(state),
        start_heartbeats_(std::move(start_heartbeats)) {}

  // Closes the connection if `input` is not AMQP 0-9-1.
  void take_protocol_header(std::string_view& input);
  bool expects(MethodId id) const;
  // Runs the method that it expects.
  Failure run(std::string_view arguments);
  Failure on_login(const core::Refusal& refusal);
  std::string_view mechanisms() const;

 private:
  Failure start(const ConnectionStartOk& method);
  Failure tune(const ConnectionTuneOk& method);
  Failure open(const ConnectionOpen& method);
  bool has_certified_user() const;

  session::SessionContext& session_;
  FrameWriter& writer_;
  ConnectionState& state_;
  std::function<void(core::Duration)> start_heartbeats_;
  std::size_t header_bytes_ = 0;  // Of the protocol header, received so far.
};

}  // namespace holler::amqp
