#include "broker/protocols/frame/frame_writer.h"

#include <string>
#include <utility>

#include "broker/protocols/frame/codec/convert.h"

namespace holler::frame {

std::size_t FrameWriter::write(const v1::ServerFrame& frame) {
  std::string bytes;
  wire::append_frame(frame, bytes);
  context_.transport().send(bytes);
  if (heartbeat_) heartbeat_->on_sent();
  return bytes.size();
}

void FrameWriter::write_result(std::uint64_t id, const core::Refusal& refusal) {
  write(result_frame(id, refusal));
}

void FrameWriter::write_result(std::uint64_t id, const engine::Answer& answer) {
  write(result_frame(id, answer, max_frame()));
}

std::size_t FrameWriter::write_delivery(const v1::ServerFrame& frame) {
  std::string bytes;
  wire::append_frame(frame, bytes);
  return write_delivery(bytes, context_.transport().loop().blocks().take(0));
}

std::size_t FrameWriter::write_delivery(std::string_view head, const core::Block& body) {
  const std::size_t size = head.size() + body.size();
  if (window_.try_take(size)) {
    context_.transport().output().send(head, body);
    if (heartbeat_) heartbeat_->on_sent();
  } else {
    window_.withheld().push(head, body, context_.transport().loop().blocks());
    context_.flow().set_withheld_output(window_.withheld().size());
  }
  return size;
}

void FrameWriter::open_window(std::int64_t bytes) {
  window_.open(bytes, context_.transport().output());
  context_.flow().set_withheld_output(window_.withheld().size());
}

void FrameWriter::release_withheld(bool discard) {
  if (discard) window_.withheld() = {};
  open_window(DeliveryWindow::kUnlimited);
}

void FrameWriter::start_heartbeat(core::Duration interval, std::function<void()> on_timeout) {
  const auto send_heartbeat = [this] {
    v1::ServerFrame frame;
    frame.mutable_heartbeat();
    write(frame);
  };
  heartbeat_ = std::make_unique<net::Heartbeat>(context_.transport().loop(), interval,
                                                send_heartbeat, std::move(on_timeout));
}

}  // namespace holler::frame
