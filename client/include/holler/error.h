#pragma once

#include <exception>
#include <memory>
#include <string>
#include <string_view>

namespace holler {

// Every failure that the library reports. what() is "code: text".
class Error : public std::exception {
 public:
  // Codes that the broker uses too. It may send others.
  static constexpr std::string_view kAuth = "auth";  // The login is wrong or missing.
  static constexpr std::string_view kBadTopic = "bad-topic";
  static constexpr std::string_view kConflict = "conflict";
  static constexpr std::string_view kDenied = "denied";  // The user lacks the right.
  static constexpr std::string_view kGap = "gap";
  static constexpr std::string_view kLimit = "limit";
  static constexpr std::string_view kLocked = "locked";
  static constexpr std::string_view kNoJob = "no-job";
  static constexpr std::string_view kNoQueue = "no-queue";
  static constexpr std::string_view kNoResponders = "no-responders";
  static constexpr std::string_view kNotFound = "not-found";
  static constexpr std::string_view kNotKept = "not-kept";
  static constexpr std::string_view kQueueFull = "queue-full";
  static constexpr std::string_view kShuttingDown = "shutting-down";
  static constexpr std::string_view kSlowConsumer = "slow-consumer";
  static constexpr std::string_view kStorage = "storage";
  static constexpr std::string_view kSyntax = "syntax";
  static constexpr std::string_view kTimeout = "timeout";
  static constexpr std::string_view kTooLong = "too-long";
  static constexpr std::string_view kWrongProtocol = "wrong-protocol";

  // The library's own.
  static constexpr std::string_view kBadUrl = "bad-url";
  static constexpr std::string_view kUnreachable = "unreachable";      // No broker answered.
  static constexpr std::string_view kTls = "tls";                      // Such as a bad certificate.
  static constexpr std::string_view kDisconnected = "disconnected";    // The connection broke.
  static constexpr std::string_view kClosed = "closed";                // close() was called.
  static constexpr std::string_view kBufferFull = "buffer-full";       // It was not taken.
  static constexpr std::string_view kUnknown = "unknown-outcome";      // It may have been accepted.
  static constexpr std::string_view kCallback = "callback";            // A callback threw.
  static constexpr std::string_view kWrongType = "wrong-type";         // See protobuf.h.
  static constexpr std::string_view kResponder = "responder";          // It answered with an error.
  static constexpr std::string_view kEndOfHistory = "end-of-history";  // See SubscribeOptions.

  Error(std::string_view code, std::string_view text);
  // Moving copies, so that no Error is ever empty.
  Error(const Error&) noexcept = default;
  Error& operator=(const Error&) noexcept = default;

  const char* what() const noexcept override { return what_->c_str(); }
  // For programs. Valid as long as this error is.
  std::string_view code() const noexcept;
  // For people: one printable line, which may change between releases.
  std::string_view text() const noexcept;

 private:
  // std::runtime_error shares its text too, but in a way that ThreadSanitizer takes for a race.
  std::shared_ptr<const std::string> what_;
};

}  // namespace holler
