#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "broker/protocols/amqp/connection.h"

namespace holler::amqp {

// Takes a connection from the protocol header through login and tuning to connection.open. The
// session destroys it when the connection is open.
class Handshake {
 public:
  // `on_timeout` is called if it still exists when the broker's login timeout has passed.
  Handshake(Connection& connection, std::function<void()> on_timeout);

  // Closes the connection if `input` is not AMQP 0-9-1.
  void take_protocol_header(std::string_view& input);
  // Like dispatch(), for the one method that the connection's stage waits for.
  bool run_expected(MethodId id, std::string_view arguments, Failure& failure);
  Failure run(const ConnectionStartOk& method);
  Failure run(const ConnectionTuneOk& method);
  Failure run(const ConnectionOpen& method);
  Failure on_login(const core::Refusal& refusal);

  std::string_view mechanisms() const;
  // Zero until the client has asked for heartbeats.
  core::Duration heartbeat_interval() const { return heartbeat_interval_; }

 private:
  bool has_certified_user() const;

  Connection& connection_;
  session::SessionContext& session_ = connection_.session;
  net::Timer deadline_;
  core::Duration heartbeat_interval_{0};
  std::size_t header_bytes_ = 0;  // Of the protocol header, received so far.
};

}  // namespace holler::amqp
