#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "broker/core/text/units.h"
#include "broker/store/postgres/client/connection.h"
#include "broker/store/sqlite/record.h"

namespace holler::postgres {

// A statement takes no further message once it has this much, as libpq copies it whole.
constexpr std::size_t kBytesPerInsert = core::kMiB;

// Adds a message's record to an array, and returns its size. `scratch` saves an allocation for each
// small one.
inline std::size_t add_record(Blobs& records, const core::OwnedMessage& content, std::uint64_t seed,
                              std::string& scratch) {
  sqlite::pack(scratch, content, seed);
  records.add(scratch);
  const std::size_t size = scratch.size();
  if (size > kBytesPerInsert) std::string().swap(scratch);
  return size;
}

}  // namespace holler::postgres
