#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "broker/protocols/amqp/codec/wire.h"

namespace holler::amqp {

constexpr std::string_view kProtocolHeader{"AMQP\0\0\x09\x01", 8};
constexpr std::size_t kFrameHeadSize = 7;
constexpr std::size_t kFrameOverhead = kFrameHeadSize + 1;
// The size of a content header's frame, without the properties.
constexpr std::size_t kHeaderFrameOverhead = kFrameOverhead + 12;
constexpr std::size_t kSmallestFrameMax = 4096;
constexpr char kFrameEnd = '\xce';
constexpr std::uint16_t kBasicClass = 60;

enum class FrameType : std::uint8_t { kMethod = 1, kHeader = 2, kBody = 3, kHeartbeat = 8 };

struct Frame {
  FrameType type = FrameType::kHeartbeat;
  ChannelId channel = 0;
  std::string_view payload;

  // 0 if it is not a method frame.
  MethodId method() const {
    return type == FrameType::kMethod ? Reader(payload).number<MethodId>() : 0;
  }
};

// Splits a byte stream into frames. It copies only a frame that spans several reads.
class Splitter {
 public:
  enum class Outcome : std::uint8_t { kFrame, kNeedMore, kTooLong, kMalformed };

  // Takes one frame, or the start of one, off `input`. The payload is valid until the next call. A
  // frame over `max_payload` is refused as soon as its size is known. Do not call it after an
  // error.
  Outcome next(std::string_view& input, std::size_t max_payload, Frame& frame);

  std::size_t memory_used() const { return partial_.empty() ? 0 : partial_.capacity(); }
  // Frees the copy of the last frame.
  void release();

 private:
  Outcome accumulate(std::string_view& input, std::size_t max_payload, Frame& frame);

  std::string partial_;
  bool is_complete_ = false;
};

struct ContentHeader {
  std::uint64_t body_size = 0;
  std::string_view properties;
};

bool decode_content_header(std::string_view payload, ContentHeader& header);

void append_frame(std::string& out, FrameType type, ChannelId channel, const auto& fill_payload) {
  Writer writer(out);
  out.push_back(static_cast<char>(type));
  writer.field(channel);
  writer.sized([&] { fill_payload(writer); });
  out.push_back(kFrameEnd);
}

template <class Method>
void append_method(std::string& out, ChannelId channel, const Method& method) {
  append_frame(out, FrameType::kMethod, channel, [&](Writer& writer) {
    writer.field(Method::kId);
    Method::visit(method, writer);
  });
}

void append_content_header(std::string& out, ChannelId channel, std::string_view properties,
                           std::size_t body_size);
// `out` must have room for `part` and kFrameOverhead.
void write_body_frame(char* out, ChannelId channel, std::string_view part);

// Appends the content header, and the body split into frames of up to `frame_max` bytes.
void append_content(std::string& out, ChannelId channel, std::string_view properties,
                    std::string_view body, std::size_t frame_max);

}  // namespace holler::amqp
