#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/engine/api/commands.h"
#include "broker/engine/api/events.h"
#include "broker/session/admin.h"
#include "broker/session/chat.h"
#include "holler/v1/frames.pb.h"

// Conversions between the generated protobuf types and the broker's own.
namespace holler::frame {

using Headers = google::protobuf::RepeatedPtrField<v1::Header>;

core::Refusal pack_headers(const Headers& headers, std::string& packed);
void unpack_headers(std::string_view packed, Headers& headers);

// Saturates, so that a huge value is refused as too long and does not wrap.
core::Duration duration_of(std::uint64_t milliseconds);
std::optional<core::Duration> duration_if(bool is_set, std::uint64_t milliseconds);

// What a frame that manages queues, history rules or backups asks of storage.
struct StorageRequest {
  std::uint64_t id = 0;
  std::optional<engine::Command> command;  // Empty for a ManageQueue with an unknown action.
  bool changes_routes = false;             // It may change which topics are stored.
};
// Empty if the frame is of another kind.
std::optional<StorageRequest> to_storage_request(const v1::ClientFrame& frame);

void set_error(v1::Error& out, const core::Error& error);
void set_job(v1::Job& out, std::uint32_t attempt, const core::OwnedMessage& content);

v1::ServerFrame delivery_frame(core::Tag subscription);
// The Result for the client's frame `id`. Rows that do not fit in `max_size` count as omitted.
v1::ServerFrame result_frame(std::uint64_t id, const core::Refusal& refusal);
v1::ServerFrame result_frame(std::uint64_t id, const engine::Answer& answer, std::size_t max_size);
v1::ServerFrame result_frame(std::uint64_t id, const session::TopicListing& listing,
                             std::size_t max_size);
v1::ServerFrame result_frame(std::uint64_t id, const session::ChatListing& listing,
                             std::size_t max_size);
v1::ServerFrame result_frame(std::uint64_t id, const session::SubscriberListing& listing,
                             std::size_t max_size);
v1::ServerFrame result_frame(std::uint64_t id, const session::Statistics& statistics);
v1::ServerFrame result_frame(std::uint64_t id, const session::BrokerListing& listing);

}  // namespace holler::frame
