#pragma once

#include <cstddef>
#include <span>

#include "broker/core/access.h"
#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/events.h"
#include "broker/protocols/http/codec/json.h"
#include "broker/session/admin.h"
#include "broker/session/protocol.h"

// The broker's state as the JSON objects that openapi.yaml describes.
namespace holler::http {

Json describe_topics(std::span<const core::TopicMap::Row> rows, std::size_t omitted);
Json describe_connections(const session::ConnectionListing& listing);
Json describe_queues(const engine::Results& results);
Json describe_jobs(std::span<const store::Job> jobs);
// `user` is null for a caller that has not been admitted.
Json describe_caller(const core::User* user, std::span<const session::OpenPort> ports);

}  // namespace holler::http
