#include "broker/server/memory/heap_trimmer.h"

#include "broker/net/loop.h"
#include "client/common/platform.h"

namespace holler::server {
namespace {

constexpr core::Duration kInterval{500};

}  // namespace

void HeapTrimmer::configure_allocator() {
  // Where another allocator serves malloc, as under a sanitizer, glibc sets up its own in the first
  // such call, without a lock.
  platform::return_free_pages();
  platform::keep_large_allocations_apart();
}

HeapTrimmer::HeapTrimmer(net::Loop& loop) : loop_(loop), timer_(loop, [this] { sweep(); }) {
  timer_.start(kInterval);
}

void HeapTrimmer::sweep() {
  timer_.start(kInterval);
  const std::size_t needed = std::exchange(recent_peak_, current_);
  peak_ = std::max(peak_, needed);
  if (peak_ - needed < std::max(128 * core::kKiB, peak_ / 4)) return;
  peak_ = needed;
  loop_.blocks().release_spares();
  platform::return_free_pages();
}

}  // namespace holler::server
