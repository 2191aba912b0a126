#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/engine/api/events.h"
#include "holler/v1/frames.pb.h"

// Between the generated types and the broker's own.
namespace holler::frame {

using Headers = google::protobuf::RepeatedPtrField<v1::Header>;

core::Refusal pack(const Headers& headers, std::string& packed);
void unpack(std::string_view packed, Headers& headers);

// One that is too long for any limit stays so, and does not wrap.
core::Duration duration_of(std::uint64_t milliseconds);

void set_error(v1::Error& out, const core::Error& error);
void set_job(v1::Job& out, std::uint32_t attempt, const core::OwnedMessage& content);
// Counts as omitted the rows that do not fit in `max_size`.
void set_findings(v1::Result& out, const engine::Results& results, std::size_t max_size);

engine::Declare order_of(const v1::DeclareQueue& frame);
engine::Keep order_of(const v1::Keep& frame);

}  // namespace holler::frame
