#include "broker/protocols/amqp/frame_writer.h"

#include <algorithm>

#include "broker/net/loop.h"
#include "broker/protocols/amqp/codec/delivery_headers.h"
#include "broker/protocols/amqp/codec/omitted_headers.h"

namespace holler::amqp {

void FrameWriter::send_heartbeat() {
  std::string heartbeat;
  append_frame(heartbeat, FrameType::kHeartbeat, 0, [](Writer&) {});
  transport_.output().send(heartbeat);
}

std::string& FrameWriter::buffer() {
  thread_local std::string bytes;
  return bytes;
}

std::size_t FrameWriter::send_buffer(std::string& out) {
  transport_.output().send(out);
  if (heartbeat_ != nullptr) heartbeat_->on_sent();
  const std::size_t size = out.size();
  out.clear();
  return size;
}

std::size_t FrameWriter::send_content(std::string& out, ChannelId channel,
                                      std::string_view properties, std::string_view body) {
  std::string changed;
  if (may_have_bcc(properties)) properties = changed = without_bcc(properties);
  // Unlike a body, properties cannot be split into several frames.
  if (const std::size_t max = frame_max_ - kHeaderFrameOverhead; properties.size() > max) {
    properties = changed = fit_properties(properties, max);
  }
  if (body.size() < kFrameMax) {
    append_content(out, channel, properties, body, frame_max_);
    return send_buffer(out);
  }
  append_content_header(out, channel, properties, body.size());
  const std::size_t head_size = send_buffer(out);
  return head_size + send_large_body(channel, body);
}

// Writes straight into pooled blocks, so that the body is copied once and freed as it is sent.
std::size_t FrameWriter::send_large_body(ChannelId channel, std::string_view body) {
  const std::size_t per_frame = frame_max_ - kFrameOverhead;
  std::size_t size = 0;
  while (!body.empty()) {
    const std::size_t frames = (body.size() + per_frame - 1) / per_frame;
    core::Block block = transport_.loop().blocks().take(
        std::min<std::size_t>(kFrameMax, body.size() + frames * kFrameOverhead));
    while (!body.empty() && block.can_append(kFrameOverhead + std::min(body.size(), per_frame))) {
      const std::string_view part = body.substr(0, per_frame);
      write_body_frame(block.append(kFrameOverhead + part.size()), channel, part);
      body.remove_prefix(part.size());
    }
    size += block.size();
    transport_.output().send({}, block);
  }
  return size;
}

}  // namespace holler::amqp
