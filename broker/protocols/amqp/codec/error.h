#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "broker/core/error.h"
#include "broker/protocols/amqp/codec/wire.h"

namespace holler::amqp {

struct ReplyCode {
  std::uint16_t number;
  std::string_view name;
  bool closes_connection;  // Otherwise it closes only the channel.
};

constexpr ReplyCode kConnectionForced{320, "CONNECTION_FORCED", true};
constexpr ReplyCode kAccessRefused{403, "ACCESS_REFUSED", false};
constexpr ReplyCode kNotFound{404, "NOT_FOUND", false};
constexpr ReplyCode kResourceLocked{405, "RESOURCE_LOCKED", false};
constexpr ReplyCode kPreconditionFailed{406, "PRECONDITION_FAILED", false};
constexpr ReplyCode kFrameError{501, "FRAME_ERROR", true};
constexpr ReplyCode kSyntaxError{502, "SYNTAX_ERROR", true};
constexpr ReplyCode kCommandInvalid{503, "COMMAND_INVALID", true};
constexpr ReplyCode kChannelError{504, "CHANNEL_ERROR", true};
constexpr ReplyCode kUnexpectedFrame{505, "UNEXPECTED_FRAME", true};
// The standard has this close the connection, but other channels may not need the failed storage.
constexpr ReplyCode kResourceError{506, "RESOURCE_ERROR", false};
constexpr ReplyCode kNotAllowed{530, "NOT_ALLOWED", true};
constexpr ReplyCode kNotImplemented{540, "NOT_IMPLEMENTED", true};

// Why a channel or a connection is closed.
struct Error {
  ReplyCode code;
  std::string text;
  MethodId method = 0;  // The method that caused it.

  // As in "NOT_FOUND - no queue 'a'", and short enough to send.
  std::string reply_text() const;
};

// Empty on success.
using Failure = std::optional<Error>;

// Makes a ConnectionClose or a ChannelClose, which points into `text`.
template <class Close>
Close close_method(const Error& error, std::string_view text) {
  return {error.code.number, text, static_cast<std::uint16_t>(error.method >> 16U),
          static_cast<std::uint16_t>(error.method)};
}

Error malformed_frame();

// Whether a command may have taken effect although it failed with `error`.
bool is_outcome_unknown(const core::Error& error);

// Translates a refusal by the broker. The result closes a channel, never the connection.
Error to_amqp_error(const core::Error& error, MethodId method = 0);

}  // namespace holler::amqp
