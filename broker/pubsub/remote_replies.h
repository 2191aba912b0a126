#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "broker/core/access.h"
#include "broker/core/error.h"
#include "broker/core/limits.h"

namespace holler::pubsub {

// Decides which replies go to other brokers. Replying needs no right, and whatever enters the
// cluster's stream pushes older messages out. So each broker signs its reply topics, with a key
// that it tells the others, and they forward only what is signed. Any thread may call it.
class RemoteReplies {
 public:
  using Clock = std::chrono::steady_clock;

  enum class Kind : std::uint8_t {
    kRequest,  // It takes one reply.
    kInbox,    // It takes any number.
  };

  struct Decision {
    std::size_t forwarded = 0;  // How many of the replies, from the first, are forwarded.
    Clock::duration pause{};    // How long their publisher must wait.
  };

  // `stream_size` is how many bytes the cluster's stream keeps.
  RemoteReplies(const core::Limits& limits, std::size_t stream_size);

  const std::string& own_key() const { return own_key_; }
  // Returns `unsigned_topic` followed by 16 hexadecimal digits.
  std::string sign(std::string_view unsigned_topic, Kind kind) const;
  // Returns whether that broker is new.
  bool learn_key(std::uint64_t broker, std::string_view key);

  // `topic` is a result of sign(), a dot, and its broker's id in hexadecimal.
  Decision decide(std::string_view topic, const core::User& user, std::size_t replies,
                  std::size_t bytes, Clock::time_point now = Clock::now());
  // Refuses a user that is far over its rate. Pausing is not enough, since a user can reconnect.
  core::Refusal check_rate(const core::User& user, Clock::time_point now = Clock::now());

 private:
  struct Key {
    std::string bytes;
    std::uint64_t last_seen;
  };

  std::optional<Kind> kind_of(std::string_view topic) const;
  bool is_first_reply(std::string_view topic);
  Clock::duration time_to_send(std::size_t bytes) const;

  const std::string own_key_;
  const std::size_t bytes_per_second_;
  const std::size_t burst_bytes_;
  const std::size_t max_answered_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Key> keys_;
  std::uint64_t keys_seen_ = 0;
  std::unordered_set<std::size_t> answered_;  // Hashes of the latest requests' topics.
  std::deque<std::size_t> answered_in_order_;
  // By user: when its replies to inboxes would all have been sent, at the allowed rate.
  std::map<std::string, Clock::time_point> busy_until_;
  std::size_t users_at_last_sweep_ = 0;
};

}  // namespace holler::pubsub
