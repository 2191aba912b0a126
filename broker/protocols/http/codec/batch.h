#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "broker/core/text/units.h"
#include "broker/protocols/http/codec/publish_attributes.h"

namespace holler::http {

// A batch is parsed without a pause, so it must be small.
constexpr std::size_t kMaxBatchMessages = 1000;
constexpr std::size_t kMaxBatchSize = 4 * core::kMiB;

struct BatchMessage {
  std::string topic;
  std::string payload;
  PublishAttributes attributes;
};

// Reads the body of POST /v1/batch. The topics are not checked.
core::Refusal read_batch(std::string_view body, std::vector<BatchMessage>& out);

}  // namespace holler::http
