#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "broker/core/error.h"
#include "broker/protocols/amqp/wire.h"

namespace holler::amqp {

enum class Code : std::uint16_t {
  kNoRoute = 312,
  kConnectionForced = 320,
  kAccessRefused = 403,
  kNotFound = 404,
  kResourceLocked = 405,
  kPreconditionFailed = 406,
  kFrameError = 501,
  kSyntaxError = 502,
  kCommandInvalid = 503,
  kChannelError = 504,
  kUnexpectedFrame = 505,
  kResourceError = 506,
  kNotAllowed = 530,
  kNotImplemented = 540,
};

// Why a channel or a connection is closed.
struct Fault {
  Code code;
  std::string text;
  MethodId method = 0;  // The one that caused it.

  bool ends_connection() const;
  // As in "NOT_FOUND - no queue 'a'", and short enough to send.
  std::string reply_text() const;
};

// Empty on success.
using Failure = std::optional<Fault>;

// Whether what was refused may have been stored all the same.
bool is_outcome_unknown(const core::Error& error);

// For what the runtime refuses on a channel.
Fault fault_for(const core::Error& error, MethodId method = 0);

}  // namespace holler::amqp
