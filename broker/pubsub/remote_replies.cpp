#include "broker/pubsub/remote_replies.h"

#include <event2/util.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sodium.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace holler::pubsub {
namespace {

constexpr std::size_t kSignatureSize = 16;
constexpr std::size_t kMaxKeys = 10'000;
constexpr std::size_t kBytesPerAnswered = 48;
// The least that a reply takes of the stream.
constexpr std::size_t kBytesPerReply = 256;

std::string random_key() {
  std::string key(crypto_shorthash_KEYBYTES, '\0');
  evutil_secure_rng_get_bytes(key.data(), key.size());
  return key;
}

std::string signature(const std::string& key, std::string_view unsigned_topic,
                      RemoteReplies::Kind kind) {
  const std::string text = fmt::format("{}{}", static_cast<int>(kind), unsigned_topic);
  std::array<unsigned char, crypto_shorthash_BYTES> hash{};
  crypto_shorthash(hash.data(), reinterpret_cast<const unsigned char*>(text.data()), text.size(),
                   reinterpret_cast<const unsigned char*>(key.data()));
  return fmt::format("{:02x}", fmt::join(hash, ""));
}

// A user with any right to publish can already fill the stream, so limiting its replies would gain
// nothing.
bool is_rate_limited(const core::User& user) { return user.rights.publish.empty(); }

}  // namespace

RemoteReplies::RemoteReplies(const core::Limits& limits, std::size_t stream_size)
    : own_key_(random_key()),
      bytes_per_second_(std::max(stream_size / 16, core::kKiB)),
      burst_bytes_(limits.max_payload),
      max_answered_(limits.max_memory / 256 / kBytesPerAnswered) {}

std::string RemoteReplies::sign(std::string_view unsigned_topic, Kind kind) const {
  return std::string(unsigned_topic) + signature(own_key_, unsigned_topic, kind);
}

bool RemoteReplies::learn_key(std::uint64_t broker, std::string_view key) {
  if (key.size() != crypto_shorthash_KEYBYTES) return false;
  const std::scoped_lock lock(mutex_);
  // Each restart of a broker makes a new key, so those not seen recently are forgotten.
  if (keys_.size() >= kMaxKeys) {
    std::erase_if(keys_, [&](const auto& each) {
      return keys_seen_ - each.second.last_seen >= kMaxKeys / 2;
    });
  }
  return keys_.insert_or_assign(broker, Key{std::string(key), ++keys_seen_}).second;
}

std::optional<RemoteReplies::Kind> RemoteReplies::kind_of(std::string_view topic) const {
  const std::size_t dot = topic.rfind('.');
  if (dot == std::string_view::npos || dot < kSignatureSize) return std::nullopt;
  const std::string_view word = topic.substr(dot + 1);
  std::uint64_t broker = 0;
  std::from_chars(word.data(), word.data() + word.size(), broker, 16);
  const auto key = keys_.find(broker);
  if (key == keys_.end() || word != fmt::format("{:016x}", broker)) return std::nullopt;
  const std::string_view unsigned_topic = topic.substr(0, dot - kSignatureSize);
  for (const Kind kind : {Kind::kRequest, Kind::kInbox}) {
    const std::string expected = signature(key->second.bytes, unsigned_topic, kind);
    if (sodium_memcmp(expected.data(), &topic[unsigned_topic.size()], kSignatureSize) == 0) {
      return kind;
    }
  }
  return std::nullopt;
}

bool RemoteReplies::is_first_reply(std::string_view topic) {
  const std::size_t hash = std::hash<std::string_view>()(topic);
  if (!answered_.insert(hash).second) return false;
  answered_in_order_.push_back(hash);
  if (answered_in_order_.size() > max_answered_) {
    answered_.erase(answered_in_order_.front());
    answered_in_order_.pop_front();
  }
  return true;
}

RemoteReplies::Clock::duration RemoteReplies::time_to_send(std::size_t bytes) const {
  return std::chrono::microseconds(bytes * 1'000'000 / bytes_per_second_);
}

RemoteReplies::Decision RemoteReplies::decide(std::string_view topic, const core::User& user,
                                              std::size_t replies, std::size_t bytes,
                                              Clock::time_point now) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Kind> kind = kind_of(topic);
  if (!kind) return {};
  if (kind == Kind::kRequest) return {is_first_reply(topic) ? 1U : 0U};
  if (!is_rate_limited(user)) return {replies};
  // Tokens bring any number of users.
  if (busy_until_.size() > 2 * users_at_last_sweep_) {
    std::erase_if(busy_until_, [&](const auto& each) { return each.second <= now; });
    users_at_last_sweep_ = busy_until_.size();
  }
  Clock::time_point& busy_until = busy_until_[user.name];
  busy_until = std::max(busy_until, now) + time_to_send(bytes + kBytesPerReply * replies);
  return {replies, std::max(busy_until - now - time_to_send(burst_bytes_), Clock::duration())};
}

core::Refusal RemoteReplies::check_rate(const core::User& user, Clock::time_point now) {
  if (!is_rate_limited(user)) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const auto found = busy_until_.find(user.name);
  if (found == busy_until_.end() ||
      found->second <= now + time_to_send(3 * burst_bytes_ + 2 * core::kMiB)) {
    return std::nullopt;
  }
  return core::Error{core::ErrorCode::kLimit,
                     fmt::format("a user with no right to publish may send {} of replies a second "
                                 "to other brokers; try again later",
                                 core::format_size(bytes_per_second_))};
}

}  // namespace holler::pubsub
