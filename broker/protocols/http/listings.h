#pragma once

#include <cstddef>
#include <span>

#include "broker/core/access.h"
#include "broker/core/topic/topic_map.h"
#include "broker/engine/api/events.h"
#include "broker/protocols/http/json.h"
#include "broker/protocols/http/settings.h"
#include "broker/session/admin.h"

// The broker's state in the shapes of openapi.yaml.
namespace holler::http {

Json describe_topics(std::span<const core::TopicMap::Row> rows, std::size_t omitted);
Json describe_connections(const session::ConnectionListing& listing);
Json describe_queues(const engine::Results& results);
Json describe_jobs(std::span<const store::Job> jobs);
// `user` is null for a caller that has not been admitted.
Json describe_caller(const core::User* user, std::span<const OpenPort> ports);

}  // namespace holler::http
