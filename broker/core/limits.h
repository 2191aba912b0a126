#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "broker/core/error.h"
#include "broker/core/text/units.h"

namespace holler::core {

constexpr std::size_t kMaxTopicSize = 255;
constexpr std::size_t kMaxNameSize = 255;           // A header's name, or a client's.
constexpr std::size_t kMaxHeadersSize = 16 * kKiB;  // All headers of one message.
constexpr std::size_t kMaxListing = 10'000;         // Rows in one answer.
constexpr Duration kDefaultRequestTimeout = std::chrono::seconds(5);
constexpr Duration kMaxRequestTimeout = std::chrono::hours(24);

enum class SlowSubscriber : std::uint8_t { kPause, kDisconnect };

struct Limits {
  std::size_t max_memory = 512 * kMiB;
  std::size_t max_payload = 16 * kMiB;
  std::size_t max_backlog = 16 * kMiB;
  std::size_t max_subscriptions = 100'000;  // Per connection.
  SlowSubscriber slow_subscriber = SlowSubscriber::kPause;
  bool clustered = false;

  // Each use of memory has its own share of the budget, so that filling one cannot block the
  // others.
  std::size_t subscription_share() const { return percent(clustered ? 32 : 40) - reserve(); }
  std::size_t backlog_share() const { return percent(30); }
  std::size_t unfinished_input_share() const { return percent(13); }
  std::size_t held_input_share() const { return percent(2); }
  std::size_t shard_channel_share() const { return percent(3); }
  std::size_t pending_storage_share() const { return percent(3); }
  std::size_t memory_queue_share() const { return percent(9); }
  // Publish ids in memory. All above unborrowed_id_share() is borrowed from the subscriptions'
  // share.
  std::size_t publish_id_share() const { return percent(9); }
  std::size_t unborrowed_id_share() const { return percent(1); }
  std::size_t cluster_outgoing_share() const { return percent(clustered ? 6 : 0); }
  std::size_t cluster_incoming_share() const { return percent(clustered ? 2 : 0); }
  // Headroom outside the shares. Each is checked once per loop iteration, so it can be overrun
  // briefly.
  std::size_t reserve() const { return std::min(20 * kMiB, percent(8)); }

  // How many bytes of jobs or history may wait in one client's backlog.
  std::size_t storage_window() const { return std::min({kMiB, max_backlog, backlog_share() / 16}); }

  std::size_t percent(std::size_t parts) const { return max_memory * parts / 100; }
};

inline Error payload_too_long(std::size_t max_payload) {
  return {ErrorCode::kTooLong, "a payload may have " + format_size(max_payload) +
                                   "; send it in parts, or raise --max-payload"};
}

}  // namespace holler::core
