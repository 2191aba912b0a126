#pragma once

#include <cstddef>

namespace holler::net {

// libevent allocates a small record for each descriptor number that a loop uses, and frees it only
// with the loop. Scattered among the connections' memory, the records would keep every page
// resident after the connections have closed. This makes libevent allocate them from one array.
//
// Call it once, before any other thread starts. Returns the size of a record, which it measures,
// or 0 if this libevent allocates none; then nothing changes.
std::size_t keep_descriptor_records_apart();

}  // namespace holler::net
