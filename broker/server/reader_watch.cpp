#include "broker/server/reader_watch.h"

#include <utility>

#include "broker/core/text/units.h"

namespace holler::server {

std::size_t ReaderWatch::Mark::advance(std::uint64_t bytes_taken, std::size_t least) {
  if (bytes_taken >= taken + least) *this = {bytes_taken};
  return ticks++;
}

ReaderWatch::Pace ReaderWatch::observe(core::ClientId id, std::uint64_t bytes_taken) {
  const auto found = earlier_.find(id);
  Marks& marks = observed_[id] =
      found == earlier_.end() ? Marks{{bytes_taken}, {bytes_taken}} : found->second;
  const bool is_slow = marks.slow.advance(bytes_taken, core::kMiB) >= patience_;
  const std::size_t ticks_stalled = marks.stalled.advance(bytes_taken, 32 * core::kKiB);
  if (ticks_stalled >= patience_) return Pace::kStalled;
  if (2 * ticks_stalled >= patience_) return Pace::kStalling;
  return is_slow ? Pace::kSlow : Pace::kReading;
}

void ReaderWatch::end_tick() { earlier_ = std::exchange(observed_, {}); }

}  // namespace holler::server
