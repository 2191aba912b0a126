#pragma once

#include <stdexcept>
#include <string_view>

namespace holler {

// Every failure that the library reports. what() is "code: text".
class Error : public std::runtime_error {
 public:
  // Codes that the broker uses too. It may send others.
  static constexpr std::string_view kBadTopic = "bad-topic";
  static constexpr std::string_view kLimit = "limit";
  static constexpr std::string_view kNoResponders = "no-responders";
  static constexpr std::string_view kShuttingDown = "shutting-down";
  static constexpr std::string_view kSlowConsumer = "slow-consumer";
  static constexpr std::string_view kSyntax = "syntax";
  static constexpr std::string_view kTimeout = "timeout";
  static constexpr std::string_view kTooLong = "too-long";
  static constexpr std::string_view kWrongProtocol = "wrong-protocol";

  // The library's own.
  static constexpr std::string_view kBadUrl = "bad-url";
  static constexpr std::string_view kUnreachable = "unreachable";    // No broker answered.
  static constexpr std::string_view kDisconnected = "disconnected";  // The connection broke.
  static constexpr std::string_view kClosed = "closed";              // close() was called.
  static constexpr std::string_view kBufferFull = "buffer-full";     // It was not taken.
  static constexpr std::string_view kUnknown = "unknown-outcome";    // It may have been accepted.
  static constexpr std::string_view kCallback = "callback";          // A callback threw.
  static constexpr std::string_view kWrongType = "wrong-type";       // See protobuf.h.

  Error(std::string_view code, std::string_view text);

  // For programs. Valid as long as this error is.
  std::string_view code() const noexcept;
  // For people: one printable line, which may change between releases.
  std::string_view text() const noexcept;
};

}  // namespace holler
