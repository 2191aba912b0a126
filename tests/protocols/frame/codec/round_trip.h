#pragma once

#include <span>
#include <string>

#include "broker/protocols/frame/codec/encoder.h"
#include "proto/codec.h"
#include "proto/splitter.h"

namespace holler::frame {

// Encodes a delivery and reads it with the generated parser. Returns in how many batches the
// messages came, or 0 if anything came back different.
inline int round_trip(std::uint32_t subscription, std::string_view topic,
                      std::span<const core::Message> messages) {
  core::BlockPool pool;
  const core::Block block = encode_batches({.topic = topic, .messages = messages}, pool);
  const std::string bytes =
      std::string(DeliveryHead(subscription, block.size()).bytes()).append(block.bytes());

  std::string_view input = bytes;
  wire::Splitter splitter;
  v1::ServerFrame frame;
  bool same = wire::parse(splitter.next(input, bytes.size()).body, frame) && input.empty() &&
              frame.delivery().subscription() == subscription;
  if (!same) return 0;

  std::size_t count = 0;
  for (const v1::Batch& batch : frame.delivery().batches()) {
    std::string headers;
    for (const v1::Header& header : batch.headers()) {
      same &= !core::append_header(headers, {header.name(), header.value()});
    }
    wire::for_each_payload(batch, [&](std::string_view payload) {
      same &= count < messages.size() && batch.topic() == topic &&
              payload == messages[count].payload && headers == messages[count].headers &&
              batch.reply() == messages[count].reply;
      ++count;
    });
  }
  return same && count == messages.size() ? frame.delivery().batches_size() : 0;
}

}  // namespace holler::frame
