#include "proto/codec.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <tuple>

namespace holler::wire {
namespace {

namespace pb = google::protobuf;

enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

pb::io::CodedInputStream stream_over(std::string_view bytes) {
  return pb::io::CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                  static_cast<int>(bytes.size()));
}

// Stops early on malformed input, which the parser then refuses at the same place.
std::size_t count_values(std::string_view bytes, const pb::Descriptor& type) {
  pb::io::CodedInputStream in = stream_over(bytes);
  std::size_t count = 0;
  while (count <= kMaxValues && !in.ExpectAtEnd()) {
    const std::uint32_t tag = in.ReadTag();
    const std::uint32_t wire_type = tag % 8;
    std::uint64_t number = 0;
    ++count;
    if (tag == 0 ||
        ((wire_type == kVarint || wire_type == kDelimited) && !in.ReadVarint64(&number))) {
      break;
    }
    if ((wire_type == kFixed64 && !in.Skip(8)) || (wire_type == kFixed32 && !in.Skip(4))) break;
    if (wire_type != kDelimited) continue;

    const std::string_view value =
        bytes.substr(static_cast<std::size_t>(in.CurrentPosition()), number);
    std::ignore = in.Skip(static_cast<int>(value.size()));
    const pb::FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag / 8));
    if (field == nullptr) continue;
    if (field->message_type() != nullptr) count += count_values(value, *field->message_type());
    if (field->is_packable()) {
      count += static_cast<std::size_t>(
          std::ranges::count_if(value, [](char c) { return (c & 0x80) == 0; }));
    }
  }
  return count;
}

bool sizes_add_up(const pb::RepeatedPtrField<v1::Batch>& batches) {
  return std::ranges::all_of(batches, [](const v1::Batch& batch) {
    const auto& sizes = batch.sizes();
    return sizes.empty() ||
           std::accumulate(sizes.begin(), sizes.end(), std::size_t{0}) == batch.payloads().size();
  });
}

// Clearing a frame frees its batches, but clearing the message inside keeps their memory. So for
// field 1 (a Publish or a Delivery), only that message is cleared, and the input is merged into it.
template <class Frame, class Inner>
bool parse_reusing(std::string_view body, Frame& frame, Inner* (Frame::*inner)()) {
  constexpr char kFieldOne = 1 * 8 + kDelimited;
  if (body.starts_with(kFieldOne)) {
    frame.GetReflection()->MutableUnknownFields(&frame)->Clear();
    (frame.*inner)()->Clear();
  } else {
    frame.Clear();
  }
  pb::io::CodedInputStream in = stream_over(body);
  return frame.MergeFromCodedStream(&in) && in.ConsumedEntireMessage();
}

}  // namespace

void append_frame(const pb::MessageLite& frame, std::string& out) {
  const auto size = static_cast<std::uint32_t>(frame.ByteSizeLong());
  const std::size_t start = out.size();
  out.resize(start + pb::io::CodedOutputStream::VarintSize32(size) + size);
  std::ignore =
      frame.SerializeWithCachedSizesToArray(pb::io::CodedOutputStream::WriteVarint32ToArray(
          size, reinterpret_cast<std::uint8_t*>(&out[start])));
}

bool parse(std::string_view body, v1::ClientFrame& frame) {
  return parse_reusing(body, frame, &v1::ClientFrame::mutable_publish) &&
         sizes_add_up(frame.publish().batches());
}

bool parse(std::string_view body, v1::ServerFrame& frame) {
  return parse_reusing(body, frame, &v1::ServerFrame::mutable_delivery) &&
         sizes_add_up(frame.delivery().batches());
}

bool has_too_many_values(std::string_view client_frame) {
  return client_frame.size() > kMaxValues &&
         count_values(client_frame, *v1::ClientFrame::descriptor()) > kMaxValues;
}

}  // namespace holler::wire
