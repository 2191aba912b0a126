#include "broker/protocols/amqp/codec/frames.h"

#include <algorithm>

namespace holler::amqp {
namespace {

using Outcome = Splitter::Outcome;

// Parses the frame at the start of `bytes`. `size` becomes the number of bytes needed to go on.
Outcome parse_frame(std::string_view bytes, std::size_t max_payload, Frame& frame,
                    std::size_t& size) {
  size = kFrameHeadSize;
  if (bytes.size() < size) return Outcome::kNeedMore;
  Reader reader(bytes);
  frame.type = static_cast<FrameType>(reader.number<std::uint8_t>());
  frame.channel = reader.number<ChannelId>();
  const std::size_t payload_size = reader.number<std::uint32_t>();
  if (frame.type != FrameType::kMethod && frame.type != FrameType::kHeader &&
      frame.type != FrameType::kBody && frame.type != FrameType::kHeartbeat) {
    return Outcome::kMalformed;
  }
  if (payload_size > max_payload) return Outcome::kTooLong;
  size = payload_size + kFrameOverhead;
  if (bytes.size() < size) return Outcome::kNeedMore;
  frame.payload = reader.take(payload_size);
  return bytes[size - 1] == kFrameEnd ? Outcome::kFrame : Outcome::kMalformed;
}

// Capacity follows the bytes received, not the announced size, and never exceeds `frame_size`.
void append_part(std::string& bytes, std::string_view part, std::size_t frame_size) {
  if (const std::size_t needed = bytes.size() + part.size(); needed > bytes.capacity()) {
    std::string larger;  // bytes.reserve() would at least double the capacity.
    larger.reserve(std::min(frame_size, 2 * needed));
    bytes.swap(larger.append(bytes));
  }
  bytes.append(part);
}

}  // namespace

Outcome Splitter::next(std::string_view& input, std::size_t max_payload, Frame& frame) {
  if (is_complete_) release();
  if (partial_.empty()) {
    std::size_t size = 0;
    const Outcome outcome = parse_frame(input, max_payload, frame, size);
    if (outcome == Outcome::kFrame) input.remove_prefix(size);
    if (outcome != Outcome::kNeedMore) return outcome;
  }
  return accumulate(input, max_payload, frame);
}

Outcome Splitter::accumulate(std::string_view& input, std::size_t max_payload, Frame& frame) {
  while (true) {
    std::size_t size = 0;
    const Outcome outcome = parse_frame(partial_, max_payload, frame, size);
    is_complete_ = outcome != Outcome::kNeedMore;
    if (is_complete_ || input.empty()) return outcome;
    const std::size_t count = std::min(input.size(), size - partial_.size());
    append_part(partial_, input.substr(0, count), size);
    input.remove_prefix(count);
  }
}

void Splitter::release() {
  if (!is_complete_) return;
  std::string().swap(partial_);
  is_complete_ = false;
}

bool decode_content_header(std::string_view payload, ContentHeader& header) {
  Reader reader(payload);
  const auto class_index = reader.number<std::uint16_t>();
  reader.number<std::uint16_t>();  // The weight, which is unused.
  reader.field(header.body_size);
  header.properties = reader.rest();
  return !reader.has_failed() && class_index == kBasicClass;
}

void append_content_header(std::string& out, ChannelId channel, std::string_view properties,
                           std::size_t body_size) {
  append_frame(out, FrameType::kHeader, channel, [&](Writer& writer) {
    writer.fields(make_method_id(kBasicClass, 0), std::uint64_t{body_size});
    out.append(properties);
  });
}

void write_body_frame(char* out, ChannelId channel, std::string_view part) {
  std::string head(1, static_cast<char>(FrameType::kBody));
  Writer(head).fields(channel, static_cast<std::uint32_t>(part.size()));
  *std::ranges::copy(part, std::ranges::copy(head, out).out).out = kFrameEnd;
}

void append_content(std::string& out, ChannelId channel, std::string_view properties,
                    std::string_view body, std::size_t frame_max) {
  append_content_header(out, channel, properties, body.size());
  while (!body.empty()) {
    const std::string_view part = body.substr(0, frame_max - kFrameOverhead);
    append_frame(out, FrameType::kBody, channel, [&](Writer&) { out.append(part); });
    body.remove_prefix(part.size());
  }
}

}  // namespace holler::amqp
