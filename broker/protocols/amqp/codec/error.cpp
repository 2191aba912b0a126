#include "broker/protocols/amqp/codec/error.h"

#include <algorithm>
#include <array>
#include <utility>

namespace holler::amqp {
namespace {

constexpr std::string_view kOutcomeUnknown = "the outcome is unknown";

constexpr auto kCodeNames = std::to_array<std::pair<Code, std::string_view>>({
    {Code::kNoRoute, "NO_ROUTE"},
    {Code::kConnectionForced, "CONNECTION_FORCED"},
    {Code::kAccessRefused, "ACCESS_REFUSED"},
    {Code::kNotFound, "NOT_FOUND"},
    {Code::kResourceLocked, "RESOURCE_LOCKED"},
    {Code::kPreconditionFailed, "PRECONDITION_FAILED"},
    {Code::kFrameError, "FRAME_ERROR"},
    {Code::kSyntaxError, "SYNTAX_ERROR"},
    {Code::kCommandInvalid, "COMMAND_INVALID"},
    {Code::kChannelError, "CHANNEL_ERROR"},
    {Code::kUnexpectedFrame, "UNEXPECTED_FRAME"},
    {Code::kResourceError, "RESOURCE_ERROR"},
    {Code::kNotAllowed, "NOT_ALLOWED"},
    {Code::kNotImplemented, "NOT_IMPLEMENTED"},
});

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

// RESOURCE_ERROR closes only its channel, because other channels may not need the failed storage.
bool Error::ends_connection() const {
  return (code < Code::kAccessRefused || code > Code::kPreconditionFailed) &&
         code != Code::kResourceError;
}

std::string Error::reply_text() const {
  const auto* name = std::ranges::find(kCodeNames, code, &std::pair<Code, std::string_view>::first);
  std::string all = std::string(name->second) + " - " + text;
  if (all.size() <= kMaxShortString) return all;
  std::size_t end = kMaxShortString;
  while ((static_cast<unsigned char>(all[end]) & 0xC0U) == 0x80U)
    --end;  // Within a UTF-8 sequence.
  all.resize(end);
  return all;
}

Error malformed_frame() {
  return {Code::kFrameError, "a frame cannot be decoded, or its tables nest too deeply"};
}

bool is_outcome_unknown(const core::Error& error) {
  return error.code == core::ErrorCode::kStorage && error.text.ends_with(kOutcomeUnknown);
}

Error to_amqp_error(const core::Error& error, MethodId method) {
  if (is_outcome_unknown(error)) {
    // Move the warning to the front, where truncation cannot remove it.
    const std::string cause = error.text.substr(0, error.text.rfind(';'));
    return {Code::kResourceError, std::string(kOutcomeUnknown) + ": " + cause, method};
  }
  return {code_for(error.code), error.text, method};
}

}  // namespace holler::amqp
