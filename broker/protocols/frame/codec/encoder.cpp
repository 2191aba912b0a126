#include "broker/protocols/frame/codec/encoder.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>

#include "holler/v1/frames.pb.h"

namespace holler::frame {
namespace {

using CodedStream = google::protobuf::io::CodedOutputStream;
using Messages = std::span<const core::Message>;

// Every field here has a number below 16, so its tag is one byte.
constexpr char delimited_tag(int field) { return static_cast<char>(field * 8 + 2); }
constexpr char varint_tag(int field) { return static_cast<char>(field * 8); }

// The same code measures a frame, with a Sizer, and then writes it, with a Writer.
struct Sizer {
  void tag(char) { ++size; }
  void number(std::uint64_t value) { size += CodedStream::VarintSize64(value); }
  void bytes(std::string_view value) { size += value.size(); }
  void field(int field_number, auto put_contents) {
    const std::size_t before = size;
    put_contents(*this);
    number(size - before);
    tag(delimited_tag(field_number));
  }
  std::size_t size = 0;
};

struct Writer {
  void tag(char value) { *out++ = value; }
  void number(std::uint64_t value) {
    out = reinterpret_cast<char*>(
        CodedStream::WriteVarint64ToArray(value, reinterpret_cast<std::uint8_t*>(out)));
  }
  void bytes(std::string_view value) { out = std::copy_n(value.data(), value.size(), out); }
  void field(int field_number, auto put_contents) {
    Sizer sizer;
    put_contents(sizer);
    tag(delimited_tag(field_number));
    number(sizer.size);
    // A local copy can stay in a register. The compiler must assume that each byte written may
    // change `*this`.
    Writer contents = *this;
    put_contents(contents);
    out = contents.out;
  }
  char* out;
};

void put_string(auto& sink, int field, std::string_view value) {
  if (!value.empty()) sink.field(field, [&](auto& into) { into.bytes(value); });
}

void put_batch(auto& sink, std::string_view topic, Messages messages, std::uint64_t stored_at) {
  put_string(sink, v1::Batch::kTopicFieldNumber, topic);
  sink.field(v1::Batch::kPayloadsFieldNumber, [&](auto& into) {
    for (const core::Message& message : messages) into.bytes(message.payload);
  });
  if (messages.size() > 1) {
    sink.field(v1::Batch::kSizesFieldNumber, [&](auto& into) {
      for (const core::Message& message : messages) into.number(message.payload.size());
    });
  }
  for (std::string_view headers = messages.front().headers; !headers.empty();) {
    sink.field(v1::Batch::kHeadersFieldNumber, [header = core::take_header(headers)](auto& into) {
      put_string(into, v1::Header::kNameFieldNumber, header.name);
      put_string(into, v1::Header::kValueFieldNumber, header.value);
    });
  }
  put_string(sink, v1::Batch::kReplyFieldNumber, messages.front().reply);
  put_string(sink, v1::Batch::kSpeakerFieldNumber, messages.front().speaker);
  if (stored_at != 0) {
    sink.tag(varint_tag(v1::Batch::kStoredAtMsFieldNumber));
    sink.number(stored_at);
  }
  if (messages.front().seq != 0) {
    sink.field(v1::Batch::kSeqsFieldNumber, [&](auto& into) {
      for (const core::Message& message : messages) into.number(message.seq);
    });
  }
}

void put_batches(auto& sink, const core::Batch& batch) {
  const auto stored_at = static_cast<std::uint64_t>(batch.stored_at.time_since_epoch().count());
  for (Messages rest = batch.messages; !rest.empty();) {
    const core::Message& first = rest.front();
    const auto other = std::ranges::find_if(rest, [&](const core::Message& message) {
      return message.headers != first.headers || message.reply != first.reply;
    });
    const Messages similar(rest.begin(), other);
    sink.field(v1::Delivery::kBatchesFieldNumber,
               [&](auto& into) { put_batch(into, batch.topic, similar, stored_at); });
    rest = rest.subspan(similar.size());
  }
}

}  // namespace

core::Block encode_batches(const core::Batch& batch, core::BlockPool& pool) {
  Sizer sizer;
  put_batches(sizer, batch);
  core::Block block = pool.take(sizer.size);
  Writer writer{block.append(sizer.size)};
  put_batches(writer, batch);
  return block;
}

DeliveryHead::DeliveryHead(std::uint32_t subscription, std::size_t batches_size) {
  const std::size_t delivery_size = 1 + CodedStream::VarintSize32(subscription) + batches_size;
  Writer writer{bytes_.data()};
  writer.number(1 + CodedStream::VarintSize64(delivery_size) + delivery_size);
  writer.tag(delimited_tag(v1::ServerFrame::kDeliveryFieldNumber));
  writer.number(delivery_size);
  writer.tag(varint_tag(v1::Delivery::kSubscriptionFieldNumber));
  writer.number(subscription);
  size_ = static_cast<std::size_t>(writer.out - bytes_.data());
}

}  // namespace holler::frame
