#pragma once

#include <cstddef>
#include <cstdint>

#include "broker/core/message/delivery.h"

namespace holler::server {

constexpr std::size_t kMostShards = 256;

// A client's id names its shard, so any thread knows where to send something for it.
constexpr core::ClientId make_client_id(std::size_t shard, std::uint64_t serial) {
  return serial * kMostShards + shard;
}
constexpr std::size_t shard_of(core::ClientId id) { return id % kMostShards; }

}  // namespace holler::server
