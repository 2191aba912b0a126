#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "broker/net/heartbeat.h"
#include "broker/protocols/frame/delivery_window.h"
#include "broker/session/context.h"
#include "proto/codec.h"

namespace holler::frame {

// Writes a session's frames, and a Heartbeat when there has been none. Deliveries wait for the
// client's window, and other frames do not. A returned size is that of the frame.
class FrameWriter {
 public:
  explicit FrameWriter(session::SessionContext& context) : context_(context) {}

  std::size_t write(const v1::ServerFrame& frame);
  void write_result(std::uint64_t id, const core::Refusal& refusal);
  void write_result(std::uint64_t id, const engine::Answer& answer);

  std::size_t write_delivery(const v1::ServerFrame& frame);
  std::size_t write_delivery(std::string_view head, const core::Block& body);
  void open_window(std::int64_t bytes);
  // Sends, or discards, the deliveries that wait for the window.
  void release_withheld(bool discard);

  // `on_timeout` is called when the client has been silent for three intervals.
  void start_heartbeat(core::Duration interval, std::function<void()> on_timeout);
  net::Heartbeat* heartbeat() const { return heartbeat_.get(); }

  // The limit in both directions.
  std::size_t max_frame() const {
    return context_.broker().limits.max_payload + wire::kFrameAllowance;
  }

 private:
  session::SessionContext& context_;
  DeliveryWindow window_;
  std::unique_ptr<net::Heartbeat> heartbeat_;
};

}  // namespace holler::frame
