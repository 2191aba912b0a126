#include "broker/protocols/amqp/fault.h"

namespace holler::amqp {
namespace {

constexpr std::string_view kOutcomeUnknown = "the outcome is unknown";

std::string name_of(Code code) {
  switch (code) {
    case Code::kNoRoute:
      return "NO_ROUTE";
    case Code::kConnectionForced:
      return "CONNECTION_FORCED";
    case Code::kAccessRefused:
      return "ACCESS_REFUSED";
    case Code::kNotFound:
      return "NOT_FOUND";
    case Code::kResourceLocked:
      return "RESOURCE_LOCKED";
    case Code::kPreconditionFailed:
      return "PRECONDITION_FAILED";
    case Code::kFrameError:
      return "FRAME_ERROR";
    case Code::kSyntaxError:
      return "SYNTAX_ERROR";
    case Code::kCommandInvalid:
      return "COMMAND_INVALID";
    case Code::kChannelError:
      return "CHANNEL_ERROR";
    case Code::kUnexpectedFrame:
      return "UNEXPECTED_FRAME";
    case Code::kResourceError:
      return "RESOURCE_ERROR";
    case Code::kNotAllowed:
      return "NOT_ALLOWED";
    case Code::kNotImplemented:
      return "NOT_IMPLEMENTED";
  }
  return {};
}

Code code_for(core::ErrorCode code) {
  switch (code) {
    case core::ErrorCode::kAuth:
    case core::ErrorCode::kDenied:
      return Code::kAccessRefused;
    case core::ErrorCode::kNoQueue:
    case core::ErrorCode::kNotFound:
      return Code::kNotFound;
    case core::ErrorCode::kLocked:
      return Code::kResourceLocked;
    case core::ErrorCode::kShuttingDown:
    case core::ErrorCode::kStorage:
      return Code::kResourceError;
    default:
      return Code::kPreconditionFailed;
  }
}

}  // namespace

// Failed storage spares the other channels, which may not need it.
bool Fault::ends_connection() const {
  return (code < Code::kAccessRefused || code > Code::kPreconditionFailed) &&
         code != Code::kResourceError;
}

std::string Fault::reply_text() const {
  std::string all = name_of(code) + " - " + text;
  if (all.size() <= kMaxShortString) return all;
  std::size_t end = kMaxShortString;
  while ((static_cast<unsigned char>(all[end]) & 0xC0U) == 0x80U) --end;  // Within a character.
  all.resize(end);
  return all;
}

bool is_outcome_unknown(const core::Error& error) {
  return error.code == core::ErrorCode::kStorage && error.text.ends_with(kOutcomeUnknown);
}

Fault fault_for(const core::Error& error, MethodId method) {
  if (is_outcome_unknown(error)) {
    // First, because a long text is cut.
    const std::string cause = error.text.substr(0, error.text.rfind(';'));
    return {Code::kResourceError, std::string(kOutcomeUnknown) + ": " + cause, method};
  }
  return {code_for(error.code), error.text, method};
}

}  // namespace holler::amqp
