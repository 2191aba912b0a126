#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "broker/core/text/text.h"
#include "broker/store/record.h"
#include "broker/store/types.h"

// How both stores tell a returning reader that it missed messages of a topic that now has none. The
// topic's row stays for a while as a tombstone. When that is erased, only its last seq is kept, in
// a bucket that it shares with other topics of its namespace.
namespace holler::store {

constexpr Duration kTombstoneLife = std::chrono::hours(24);
constexpr std::int64_t kErasedTopicBuckets = 4096;

// A hash of the first word of a topic or pattern. It is part of the stores' formats.
inline std::int64_t erased_topic_bucket(std::string_view topic) {
  return static_cast<std::int64_t>(checksum(core::take_until(topic, '.')) % kErasedTopicBuckets);
}

}  // namespace holler::store
