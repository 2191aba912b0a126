#pragma once

#include <cstddef>

#include "broker/core/text/units.h"
#include "broker/engine/api/commands.h"
#include "broker/server/storage/storage_link.h"

namespace holler::server {

// A command, its answer, and the bookkeeping for both.
constexpr std::size_t kCommandOverhead = 640;
// One job of a Settle, and its part of the answer.
constexpr std::size_t kDeliveryOverhead = 64;
// What a session keeps for each part of a batch whose answer it waits for.
constexpr std::size_t kCallbackOverhead = 256;
// The first chunk of a replay, when the client has other things under way.
constexpr std::size_t kSmallChunk = 16 * core::kKiB;

// An estimate of the memory that a command takes until it is answered.
StorageLink::Cost cost_of(const engine::Command& command);
// The same for one entry of a Publish.
std::size_t memory_of(const engine::Publish::Entry& entry);

}  // namespace holler::server
