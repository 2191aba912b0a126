#pragma once

#include <cstddef>
#include <cstdint>

namespace holler::sqlite {

// The limits on one step of work on the history. Tests choose small numbers, to reach every path
// with few messages.
struct HistoryLimits {
  std::int64_t rows_per_read = 2000;  // About how many rows one call of a reader looks at.
  std::int64_t rows_per_tidy = 500;   // Fewer, as each may cost a page written.
  std::size_t plan_size = 2048;  // How many messages a reader plans ahead, at eight bytes each.
  std::int64_t near_end = 1000;  // A reader this close to the end skips the topics that were quiet.
};

}  // namespace holler::sqlite
