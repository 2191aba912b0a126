#include "broker/server/memory/read_rate_monitor.h"

#include <utility>

#include "broker/core/text/units.h"

namespace holler::server {

std::size_t ReadRateMonitor::Progress::advance(std::uint64_t bytes_taken, std::size_t min_bytes) {
  if (bytes_taken >= bytes_at_last_progress + min_bytes) *this = {bytes_taken};
  return ticks++;
}

ReadRateMonitor::Rate ReadRateMonitor::observe(core::ClientId id, std::uint64_t bytes_taken) {
  const auto found = previous_tick_.find(id);
  ClientProgress& progress = current_tick_[id] =
      found == previous_tick_.end() ? ClientProgress{{bytes_taken}, {bytes_taken}} : found->second;
  const bool is_slow = progress.slow.advance(bytes_taken, core::kMiB) >= window_;
  const std::size_t ticks_stalled = progress.stalled.advance(bytes_taken, 32 * core::kKiB);
  if (ticks_stalled >= window_) return Rate::kStalled;
  if (2 * ticks_stalled >= window_) return Rate::kStalling;
  return is_slow ? Rate::kSlow : Rate::kReading;
}

void ReadRateMonitor::end_tick() { previous_tick_ = std::exchange(current_tick_, {}); }

}  // namespace holler::server
