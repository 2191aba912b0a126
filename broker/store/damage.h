#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/core/text/text.h"

// How both stores name a record that failed its checksum. That name is its `origin` in the table
// `damaged`, and is logged, so it holds nothing of the message.
namespace holler::store {

inline std::string describe_job(std::int64_t position, std::string_view queue_name) {
  return "job " + std::to_string(position) + " of queue " + core::quote(queue_name);
}

inline std::string describe_kept(std::int64_t seq) {
  return "message " + std::to_string(seq) + " of the history";
}

inline std::string damage_warning(const std::string& origin) {
  return origin + " is damaged, and was set aside in the store's table 'damaged'";
}

}  // namespace holler::store
