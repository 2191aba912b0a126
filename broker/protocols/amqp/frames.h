#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "broker/protocols/amqp/wire.h"

namespace holler::amqp {

constexpr std::string_view kProtocolHeader{"AMQP\0\0\x09\x01", 8};
constexpr std::size_t kFrameHeadSize = 7;
constexpr std::size_t kFrameOverhead = kFrameHeadSize + 1;
// What the frame of a content header has beside the properties.
constexpr std::size_t kHeaderFrameOverhead = kFrameOverhead + 12;
constexpr std::size_t kSmallestFrameMax = 4096;
constexpr char kFrameEnd = '\xce';
constexpr std::uint16_t kBasicClass = 60;

enum class FrameType : std::uint8_t { kMethod = 1, kHeader = 2, kBody = 3, kHeartbeat = 8 };

struct Frame {
  FrameType type = FrameType::kHeartbeat;
  ChannelId channel = 0;
  std::string_view payload;

  // 0 if it is no method.
  MethodId method() const {
    return type == FrameType::kMethod ? Reader(payload).number<MethodId>() : 0;
  }
};

// Cuts a stream into frames. It copies only one that spans two pieces of input.
class Splitter {
 public:
  enum class Outcome : std::uint8_t { kFrame, kNeedMore, kTooLong, kMalformed };

  // Takes one frame off `input`, or all that there is of it. The payload is valid until the next
  // call, and one over `max_payload` is refused from its head. Nothing may follow a refusal.
  Outcome next(std::string_view& input, std::size_t max_payload, Frame& frame);

  std::size_t memory_used() const { return partial_.empty() ? 0 : partial_.capacity(); }
  // Frees the copy of the last frame.
  void release();

 private:
  Outcome gather(std::string_view& input, std::size_t max_payload, Frame& frame);

  std::string partial_;
  bool finished_ = false;
};

struct ContentHeader {
  std::uint64_t body_size = 0;
  std::string_view properties;
};

bool decode_content_header(std::string_view payload, ContentHeader& header);

void append_frame(std::string& out, FrameType type, ChannelId channel, const auto& fill_payload) {
  Writer writer(out);
  out.push_back(static_cast<char>(type));
  writer.short_field(channel);
  writer.sized([&] { fill_payload(writer); });
  out.push_back(kFrameEnd);
}

template <class Method>
void append_method(std::string& out, ChannelId channel, const Method& method) {
  append_frame(out, FrameType::kMethod, channel, [&](Writer& writer) {
    writer.long_field(Method::kId);
    Method::visit(method, writer);
  });
}

void append_content_header(std::string& out, ChannelId channel, std::string_view properties,
                           std::size_t body_size);
// `out` must have room for `part` and kFrameOverhead.
void write_body_frame(char* out, ChannelId channel, std::string_view part);

// The header and the body, in as many frames as `frame_max` asks for.
void append_content(std::string& out, ChannelId channel, std::string_view properties,
                    std::string_view body, std::size_t frame_max);

}  // namespace holler::amqp
