#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "holler/v1/frames.pb.h"
#include "proto/hello_sniffer.h"

namespace holler::wire {

constexpr std::string_view kVersion = "holler.v1";
constexpr std::size_t kMaxValues = 65'536;
// Messages in one Publish that ask for their outcomes, so that its Result fits in a frame.
constexpr std::size_t kMaxOutcomes = 1000;
// A frame may be this much larger than the largest payload.
constexpr std::size_t kFrameAllowance = std::size_t{1024} * 1024;

// Appends the size and the frame.
void append_frame(const google::protobuf::MessageLite& frame, std::string& out);

// False if the frame is malformed; the sizes of each batch are checked too. Parsing into the same
// frame again reuses the memory of its batches.
bool parse(std::string_view body, v1::ClientFrame& frame);
bool parse(std::string_view body, v1::ServerFrame& frame);

// A few bytes of input can parse into a large object, so call this before parse() allocates.
bool has_too_many_values(std::string_view client_frame);

inline std::size_t message_count(const v1::Batch& batch) {
  return batch.sizes().empty() ? 1 : static_cast<std::size_t>(batch.sizes_size());
}

// Calls `visit(std::string_view)` for each payload of a batch that parse() accepted.
void for_each_payload(const v1::Batch& batch, auto visit) {
  if (batch.sizes().empty()) visit(std::string_view(batch.payloads()));
  const char* next = batch.payloads().data();
  for (const std::size_t size : batch.sizes()) {
    visit(std::string_view(next, size));
    next += size;
  }
}

}  // namespace holler::wire
