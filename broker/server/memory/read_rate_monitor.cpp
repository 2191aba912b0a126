#include "broker/server/memory/read_rate_monitor.h"

#include <utility>

#include "broker/core/text/units.h"

namespace holler::server {

std::size_t ReadRateMonitor::Mark::advance(std::uint64_t bytes_taken, std::size_t least) {
  if (bytes_taken >= taken + least) *this = {bytes_taken};
  return ticks++;
}

ReadRateMonitor::Rate ReadRateMonitor::observe(core::ClientId id, std::uint64_t bytes_taken) {
  const auto found = earlier_.find(id);
  Marks& marks = observed_[id] =
      found == earlier_.end() ? Marks{{bytes_taken}, {bytes_taken}} : found->second;
  const bool is_slow = marks.slow.advance(bytes_taken, core::kMiB) >= window_;
  const std::size_t ticks_stalled = marks.stalled.advance(bytes_taken, 32 * core::kKiB);
  if (ticks_stalled >= window_) return Rate::kStalled;
  if (2 * ticks_stalled >= window_) return Rate::kStalling;
  return is_slow ? Rate::kSlow : Rate::kReading;
}

void ReadRateMonitor::end_tick() { earlier_ = std::exchange(observed_, {}); }

}  // namespace holler::server
