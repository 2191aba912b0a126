#include "broker/protocols/amqp/codec/error.h"

namespace holler::amqp {
namespace {

constexpr std::string_view kOutcomeUnknown = "the outcome is unknown";

ReplyCode code_for(core::ErrorCode code) {
  switch (code) {
    case core::ErrorCode::kAuth:
    case core::ErrorCode::kDenied:
      return kAccessRefused;
    case core::ErrorCode::kNoQueue:
    case core::ErrorCode::kNotFound:
      return kNotFound;
    case core::ErrorCode::kLocked:
      return kResourceLocked;
    case core::ErrorCode::kShuttingDown:
    case core::ErrorCode::kStorage:
      return kResourceError;
    default:
      return kPreconditionFailed;
  }
}

}  // namespace

std::string Error::reply_text() const {
  std::string all = std::string(code.name) + " - " + text;
  if (all.size() <= kMaxShortString) return all;
  std::size_t end = kMaxShortString;
  // Do not cut within a UTF-8 sequence.
  while ((static_cast<unsigned char>(all[end]) & 0xC0U) == 0x80U) --end;
  all.resize(end);
  return all;
}

Error malformed_frame() {
  return {kFrameError, "a frame cannot be decoded, or its tables nest too deeply"};
}

bool is_outcome_unknown(const core::Error& error) {
  return error.code == core::ErrorCode::kStorage && error.text.ends_with(kOutcomeUnknown);
}

Error to_amqp_error(const core::Error& error, MethodId method) {
  if (is_outcome_unknown(error)) {
    // Move the warning to the front, where truncation cannot remove it.
    const std::string cause = error.text.substr(0, error.text.rfind(';'));
    return {kResourceError, std::string(kOutcomeUnknown) + ": " + cause, method};
  }
  return {code_for(error.code), error.text, method};
}

}  // namespace holler::amqp
