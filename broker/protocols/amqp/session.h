#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "broker/net/heartbeat.h"
#include "broker/protocols/amqp/blocking.h"
#include "broker/protocols/amqp/channel_table.h"
#include "broker/protocols/amqp/handshake.h"
#include "broker/session/session.h"

namespace holler::amqp {

// One AMQP connection. It owns the connection's parts, splits input into frames for the handshake
// and the channels, and closes the connection. All of it runs on the connection's thread.
class Session final : public session::Session,
                      private session::JobSink,
                      private session::ReplySink {
 public:
  explicit Session(session::SessionContext& context);

 private:
  std::size_t on_input(std::string_view input) override;
  void on_end_of_input() override;
  void on_login(const core::Refusal& refusal) override;
  void on_closing(bool /*discard_backlog*/) override { batcher_.send_acks(); }
  void write_final_error(const core::Error& error) override;
  void on_closed() override;
  void on_paused() override { blocking_.on_paused(); }
  void on_resumed() override { blocking_.on_resumed(); }
  void on_storage_blocked(const engine::Blocked& event) override {
    blocking_.on_blocked(event.reason);
  }

  session::Sinks sinks() override { return {.replies = this, .jobs = this}; }
  std::size_t on_job(const engine::JobDelivery& job) override { return channels_.deliver(job); }
  std::size_t on_reply(std::uint64_t request, const core::Message& reply) override {
    return channels_.deliver_reply(static_cast<core::Tag>(request), reply);
  }
  // It has only inboxes, which do not fail.
  void on_request_failed(std::uint64_t /*request*/, const core::Error& /*error*/) override {}
  void on_consumer_ended(const engine::ConsumerEnded& ended) override {
    channels_.on_consumer_ended(ended);
  }

  bool takes_frames() const { return state_.stage < Stage::kClosing && channels_.may_defer_more(); }
  Failure take_frame(std::string_view& input);
  Failure run_connection_method(MethodId id, std::string_view arguments);
  void start_heartbeats(core::Duration interval);
  void fail(Error error);

  session::SessionContext& context_;
  ConnectionState state_;
  Splitter splitter_;
  FrameWriter writer_;
  ConnectionMemory memory_;
  Blocking blocking_;
  Batcher batcher_;
  ChannelTable channels_;
  std::unique_ptr<Handshake> handshake_;  // It and its deadline end when the connection is open.
  std::unique_ptr<net::Timer> handshake_deadline_;
  std::unique_ptr<net::Heartbeat> heartbeat_;
  Failure error_;  // Why the broker closes the connection.
};

}  // namespace holler::amqp
