#include "broker/core/error.h"

namespace holler::core {

std::string_view name(ErrorCode code) {
  switch (code) {
    case ErrorCode::kAmbiguous:
      return "ambiguous";
    case ErrorCode::kAuth:
      return "auth";
    case ErrorCode::kBadTopic:
      return "bad-topic";
    case ErrorCode::kLimit:
      return "limit";
    case ErrorCode::kNoResponders:
      return "no-responders";
    case ErrorCode::kNotInRoom:
      return "not-in-room";
    case ErrorCode::kNotSubscribed:
      return "not-subscribed";
    case ErrorCode::kShuttingDown:
      return "shutting-down";
    case ErrorCode::kSlowConsumer:
      return "slow-consumer";
    case ErrorCode::kSyntax:
      return "syntax";
    case ErrorCode::kTimeout:
      return "timeout";
    case ErrorCode::kTooLong:
      return "too-long";
    case ErrorCode::kUnterminatedLine:
      return "unterminated-line";
    case ErrorCode::kWrongProtocol:
      return "wrong-protocol";
  }
  return {};
}

}  // namespace holler::core
