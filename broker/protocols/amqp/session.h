#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "broker/net/heartbeat.h"
#include "broker/protocols/amqp/channel_table.h"
#include "broker/protocols/amqp/handshake.h"
#include "broker/session/session.h"

namespace holler::amqp {

// One AMQP connection. It owns the connection's parts, splits input into frames for the handshake
// and the channels, and closes the connection. All of it runs on the connection's thread.
class Session final : public session::Session {
 public:
  explicit Session(session::SessionContext& context);

 private:
  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  void on_login(const core::Refusal& refusal) override;
  void on_closing(bool /*discard_backlog*/) override { connection_.batcher.send_acks(); }
  void write_final_error(const core::Error& error) override;
  void on_closed() override;
  void on_paused() override { connection_.blocking.on_paused(); }
  void on_resumed() override { connection_.blocking.on_resumed(); }
  void on_storage_blocked(const engine::Blocked& event) override {
    connection_.blocking.on_blocked(event.reason);
  }

  session::Sinks sinks() override { return {.replies = &channels_, .jobs = &channels_}; }

  bool takes_frames() const {
    return connection_.stage < Stage::kClosing && channels_.may_defer_more();
  }
  Failure take_frame(std::string_view& input);
  Failure run_connection_method(MethodId id, std::string_view arguments);
  Failure update_secret(std::string_view arguments);
  void start_heartbeats(core::Duration interval);
  void fail(Error error);

  Connection connection_;
  session::Transport& transport_ = connection_.session.transport();
  Splitter splitter_;
  ChannelTable channels_{connection_};
  std::unique_ptr<Handshake> handshake_;  // Null once the connection is open.
  std::unique_ptr<net::Heartbeat> heartbeat_;
  Failure error_;  // Why the broker closes the connection.
};

}  // namespace holler::amqp
