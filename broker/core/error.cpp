#include "broker/core/error.h"

#include <algorithm>
#include <array>

namespace holler::core {

std::string_view name(ErrorCode code) {
  // In the order of ErrorCode, which is alphabetical.
  static constexpr auto kNames = std::to_array<std::string_view>({
      "ambiguous",
      "auth",
      "bad-topic",
      "conflict",
      "denied",
      "gap",
      "limit",
      "locked",
      "no-job",
      "no-queue",
      "no-responders",
      "not-found",
      "not-in-room",
      "not-kept",
      "not-subscribed",
      "queue-full",
      "shutting-down",
      "slow-consumer",
      "storage",
      "syntax",
      "timeout",
      "too-long",
      "unterminated-line",
      "wrong-protocol",
  });
  static_assert(std::ranges::is_sorted(kNames));
  static_assert(kNames.size() == static_cast<std::size_t>(ErrorCode::kWrongProtocol) + 1);
  return kNames.at(static_cast<std::size_t>(code));
}

}  // namespace holler::core
