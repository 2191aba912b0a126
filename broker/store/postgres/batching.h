#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "broker/core/text/units.h"

// Limits on the work of one statement.
namespace holler::postgres {

// A statement takes no further message once it has this much, as libpq copies it whole.
constexpr std::size_t kBytesPerInsert = core::kMiB;
// What one step of cleaning or moving may touch, so that it takes some milliseconds.
constexpr std::size_t kRowsPerStep = 2000;
constexpr std::size_t kBytesDeletedPerStep = 32 * core::kMiB;

// For a limit that may be SIZE_MAX.
inline std::int64_t as_bigint(std::uint64_t amount) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(amount, INT64_MAX));
}

}  // namespace holler::postgres
