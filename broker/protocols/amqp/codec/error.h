#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/protocols/amqp/codec/wire.h"

namespace holler::amqp {

// AMQP's reply codes.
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
struct Error {
  Code code;
  std::string text;
  MethodId method = 0;  // The method that caused it.

  bool ends_connection() const;
  // As in "NOT_FOUND - no queue 'a'", and short enough to send.
  std::string reply_text() const;
};

// Empty on success.
using Failure = std::optional<Error>;

// Makes a ConnectionClose or a ChannelClose, which points into `text`.
template <class Close>
Close close_method(const Error& error, std::string_view text) {
  return {static_cast<std::uint16_t>(error.code), text,
          static_cast<std::uint16_t>(error.method >> 16U),
          static_cast<std::uint16_t>(error.method)};
}

Error malformed_frame();

// Whether a command may have taken effect although it failed with `error`.
bool is_outcome_unknown(const core::Error& error);

// Translates a refusal by the broker. The result closes a channel, never the connection.
Error to_amqp_error(const core::Error& error, MethodId method = 0);

}  // namespace holler::amqp
