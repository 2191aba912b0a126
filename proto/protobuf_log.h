#pragma once

#include <google/protobuf/stubs/common.h>

// From release 22, protobuf logs through Abseil.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include <absl/log/globals.h>
#else
#include <google/protobuf/stubs/logging.h>
#endif

namespace holler::wire {

// Protobuf writes a line to standard error for each string that is not UTF-8. This stops that, for
// the whole process.
inline void silence_protobuf_log() {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
#else
  google::protobuf::SetLogHandler(nullptr);
#endif
}

}  // namespace holler::wire
