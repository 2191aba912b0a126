#pragma once

#include <string>

#include "broker/core/block.h"
#include "broker/core/delivery.h"

namespace holler::line {

// A batch as MESSAGE lines, or as bare lines if it is for the room.
core::Block encode_with_lf(const core::Batch& batch, core::BlockPool& pool);
core::Block encode_with_crlf(const core::Batch& batch, core::BlockPool& pool);

// The REPLY line, without its ending.
std::string encode_reply(const core::Message& reply);

}  // namespace holler::line
