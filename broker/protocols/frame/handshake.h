#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "broker/net/events.h"
#include "broker/protocols/frame/frame_writer.h"
#include "broker/session/session.h"
#include "proto/hello_sniffer.h"

namespace holler::frame {

// The start of a connection: the client's Hello, its login, and the broker's Welcome.
class Handshake {
 public:
  Handshake(session::SessionContext& context, FrameWriter& writer);

  bool awaits_hello() const { return hello_deadline_ != nullptr; }
  // Closes the connection if its first bytes cannot be a Hello.
  void check_protocol(std::string_view input);
  // Unless it is refused, it ends in `session`.on_login(), at once or later.
  core::Refusal run(const v1::Hello& hello, session::Session& session);
  // Sends Welcome, and starts heartbeats if the Hello asked for them.
  void finish(std::function<void()> on_heartbeat_timeout);

 private:
  void refuse_protocol();

  session::SessionContext& context_;
  FrameWriter& writer_;
  std::unique_ptr<net::Timer> hello_deadline_;
  wire::HelloSniffer sniffer_;
  std::uint32_t heartbeat_ms_ = 0;
};

}  // namespace holler::frame
