#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/block.h"
#include "broker/core/delivery.h"

namespace holler::line {

// A batch as MESSAGE lines, or as bare lines if it is for the room.
core::Block encode_with_lf(const core::Batch& batch, core::BlockPool& pool);
core::Block encode_with_crlf(const core::Batch& batch, core::BlockPool& pool);

struct JobLabel {
  std::uint64_t id = 0;  // 0 for one that is only shown.
  std::uint32_t attempt = 0;
  std::string_view queue;
};

// One line each, without its ending.
std::string encode_job(const JobLabel& label, std::string_view topic, const core::Message& message);
std::string encode_reply(const core::Message& reply);

}  // namespace holler::line
