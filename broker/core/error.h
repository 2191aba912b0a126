#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace holler::core {

// Every protocol reports these, under the same names. Keep them in alphabetical order.
enum class ErrorCode : std::uint8_t {
  kAmbiguous,
  kAuth,
  kBadTopic,
  kConflict,
  kDenied,
  kGap,
  kLimit,
  kLocked,
  kNoJob,
  kNoQueue,
  kNoResponders,
  kNotFound,
  kNotInRoom,
  kNotKept,
  kNotSubscribed,
  kQueueFull,
  kShuttingDown,
  kSlowConsumer,
  kStorage,
  kSyntax,
  kTimeout,
  kTooLong,
  kUnterminatedLine,
  kWrongProtocol,
};

std::string_view name(ErrorCode code);

struct Error {
  ErrorCode code;
  std::string text;  // One printable line that says what to do next.
};

// Empty on success.
using Refusal = std::optional<Error>;

}  // namespace holler::core
