#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/text/units.h"
#include "broker/net/heartbeat.h"
#include "broker/protocols/amqp/codec/frames.h"
#include "broker/session/transport.h"

namespace holler::amqp {

constexpr std::uint32_t kFrameMax = 128 * core::kKiB;

// Encodes frames and sends them on a connection.
class FrameWriter {
 public:
  explicit FrameWriter(session::Transport& transport) : transport_(transport) {}

  std::size_t frame_max() const { return frame_max_; }
  void set_frame_max(std::size_t size) { frame_max_ = size; }
  // Unless null, `heartbeat` is told of all output, so that it beats only on a quiet connection.
  void set_heartbeat(net::Heartbeat* heartbeat) { heartbeat_ = heartbeat; }

  void send(ChannelId channel, const auto& method) {
    std::string& out = buffer();
    append_method(out, channel, method);
    send_buffer(out);
  }
  // Sends a method and its message. Returns the number of bytes sent.
  std::size_t send(ChannelId channel, const auto& method, std::string_view properties,
                   std::string_view body) {
    std::string& out = buffer();
    append_method(out, channel, method);
    return send_content(out, channel, properties, body);
  }
  void send_heartbeat();

 private:
  static std::string& buffer();  // Shared by the thread's connections, and empty between calls.
  std::size_t send_buffer(std::string& out);
  std::size_t send_content(std::string& out, ChannelId channel, std::string_view properties,
                           std::string_view body);
  std::size_t send_large_body(ChannelId channel, std::string_view body);

  session::Transport& transport_;
  net::Heartbeat* heartbeat_ = nullptr;
  std::size_t frame_max_ = 2 * kSmallestFrameMax;
};

}  // namespace holler::amqp
