#pragma once

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <vector>

#include "broker/core/limits.h"
#include "broker/session/admin.h"

namespace holler::server {

// Sorts the first `kMaxListing` rows and drops the rest. Returns how many it dropped.
template <class Row>
std::size_t sort_and_truncate(std::vector<Row>& rows, auto sort_key) {
  const std::size_t shown = std::min(rows.size(), core::kMaxListing);
  std::ranges::partial_sort(rows, rows.begin() + static_cast<std::ptrdiff_t>(shown), {}, sort_key);
  const std::size_t omitted = rows.size() - shown;
  rows.resize(shown);
  return omitted;
}

// The order of a session::ConnectionListing.
inline auto connection_order(const session::ConnectionInfo& row) {
  return std::tuple(SIZE_MAX - row.publishers_waiting, SIZE_MAX - row.backlog, row.broker, row.id);
}

}  // namespace holler::server
