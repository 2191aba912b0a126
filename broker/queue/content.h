#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "broker/core/message.h"
#include "broker/core/units.h"

namespace holler::queue {

using core::Duration;
using Time = std::chrono::sys_time<Duration>;

// A message that owns its bytes. To a store, all but the topic is opaque.
struct Content {
  std::string topic;
  std::string payload;
  std::string headers;
  std::string reply;

  core::Message message() const { return {payload, headers, reply}; }
  std::size_t size() const { return topic.size() + payload.size() + headers.size() + reply.size(); }
  bool operator==(const Content&) const = default;
};

}  // namespace holler::queue
