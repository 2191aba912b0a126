#include "broker/runtime/janitor.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "broker/net/loop.h"

namespace holler::runtime {
namespace {

constexpr core::Duration kInterval{500};

void return_free_pages() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

// Left to itself, glibc raises both limits after a large message, and then keeps such messages'
// memory in each thread's arena.
void keep_large_blocks_apart() {
#ifdef __GLIBC__
  ::mallopt(M_MMAP_THRESHOLD, core::kMiB);
  ::mallopt(M_TRIM_THRESHOLD, 4 * core::kMiB);
#endif
}

}  // namespace

Janitor::Janitor(net::Loop& loop) : loop_(loop), timer_(loop, [this] { sweep(); }) {
  // Where another allocator serves malloc, as under a sanitizer, glibc sets up its own in the first
  // such call, without a lock. So that call is made here, before the shards' threads start.
  return_free_pages();
  keep_large_blocks_apart();
  timer_.start(kInterval);
}

void Janitor::sweep() {
  timer_.start(kInterval);
  const std::size_t needed = std::exchange(recent_peak_, current_);
  peak_ = std::max(peak_, needed);
  if (peak_ - needed < std::max(128 * core::kKiB, peak_ / 4)) return;
  peak_ = needed;
  loop_.blocks().release_spares();
  return_free_pages();
}

}  // namespace holler::runtime
