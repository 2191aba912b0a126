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
    case ErrorCode::kConflict:
      return "conflict";
    case ErrorCode::kDenied:
      return "denied";
    case ErrorCode::kGap:
      return "gap";
    case ErrorCode::kLimit:
      return "limit";
    case ErrorCode::kLocked:
      return "locked";
    case ErrorCode::kNoJob:
      return "no-job";
    case ErrorCode::kNoQueue:
      return "no-queue";
    case ErrorCode::kNoResponders:
      return "no-responders";
    case ErrorCode::kNotFound:
      return "not-found";
    case ErrorCode::kNotInRoom:
      return "not-in-room";
    case ErrorCode::kNotKept:
      return "not-kept";
    case ErrorCode::kNotSubscribed:
      return "not-subscribed";
    case ErrorCode::kQueueFull:
      return "queue-full";
    case ErrorCode::kShuttingDown:
      return "shutting-down";
    case ErrorCode::kSlowConsumer:
      return "slow-consumer";
    case ErrorCode::kStorage:
      return "storage";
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
