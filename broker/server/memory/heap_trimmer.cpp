#include "broker/server/memory/heap_trimmer.h"

#include "broker/net/loop.h"
#include "client/common/platform.h"

namespace holler::server {
namespace {

constexpr core::Duration kTrimInterval{500};

}  // namespace

void HeapTrimmer::configure_allocator() {
  // Where another allocator serves malloc, as under a sanitizer, glibc sets up its own in the first
  // such call, without a lock.
  platform::return_free_pages();
  platform::keep_large_allocations_apart();
}

HeapTrimmer::HeapTrimmer(net::Loop& loop)
    : loop_(loop), timer_(loop, [this] { trim_if_shrunk(); }) {
  timer_.start(kTrimInterval);
}

void HeapTrimmer::trim_if_shrunk() {
  timer_.start(kTrimInterval);
  const std::size_t needed = std::exchange(recent_peak_, current_);
  peak_ = std::max(peak_, needed);
  if (peak_ - needed < std::max(128 * core::kKiB, peak_ / 4)) return;
  peak_ = needed;
  loop_.blocks().release_free_blocks();
  platform::return_free_pages();
}

}  // namespace holler::server
