#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace holler {

namespace detail {
struct Batch;
class BatchCursor;
}  // namespace detail

struct Header {
  std::string name;   // 1 to 255 bytes of printable UTF-8. Names are case-sensitive and may repeat.
  std::string value;  // Any bytes.

  bool operator==(const Header&) const = default;
};
using Headers = std::vector<Header>;

// An answer to a request that has this header is an error, and its payload says why.
inline constexpr std::string_view kErrorHeader = "holler-error";

// A responder's answer, for one that needs headers.
struct Reply {
  std::string payload;
  Headers headers{};
};

// A message that was received. It never changes, any thread may read it, and it may outlive its
// client. What its methods return is valid as long as it, or a copy, is.
//
// A copy allocates nothing: it shares the memory of the messages that arrived together. To keep a
// few messages out of many for long, copy their payloads instead.
class Message {
 public:
  // Empty for the answer to a request.
  std::string_view topic() const noexcept;
  std::string_view payload() const noexcept { return payload_; }
  // Where the sender wants an answer, or empty. See Client::reply().
  std::string_view reply_topic() const noexcept;
  const Headers& headers() const noexcept;
  // The value of the first header with this name.
  std::optional<std::string_view> header(std::string_view name) const noexcept;
  // Its number in the broker's history, or 0 if its topic is not kept. Jobs have none.
  std::uint64_t seq() const noexcept { return seq_; }
  // In a room, or for a private message: the sender's nick, login or label. The broker sets it, and
  // no sender can choose it. Empty for other topics.
  std::string_view speaker() const noexcept;
  // When it was said, if it comes from the history of a room.
  std::optional<std::chrono::system_clock::time_point> stored_at() const noexcept;

 private:
  friend class detail::BatchCursor;
  friend class Job;
  Message() = default;

  std::shared_ptr<const detail::Batch> batch_;
  std::string_view payload_;
  std::uint64_t seq_ = 0;
};

}  // namespace holler
