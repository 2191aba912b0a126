#include "broker/runtime/janitor.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "broker/net/loop.h"

namespace holler::runtime {
namespace {

constexpr core::Duration kInterval{500};

}  // namespace

Janitor::Janitor(net::Loop& loop) : loop_(loop), timer_(loop, [this] { sweep(); }) {
  timer_.start(kInterval);
}

void Janitor::sweep() {
  timer_.start(kInterval);
  const std::size_t needed = std::exchange(recent_peak_, current_);
  peak_ = std::max(peak_, needed);
  if (peak_ - needed < std::max(128 * core::kKiB, peak_ / 4)) return;
  peak_ = needed;
  loop_.blocks().release_spares();
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace holler::runtime
