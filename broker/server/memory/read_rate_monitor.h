#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "broker/core/message/delivery.h"

namespace holler::server {

// Measures how fast clients read their backlogs, in ticks, while memory for backlogs is short.
class ReadRateMonitor {
 public:
  enum class Rate : std::uint8_t {
    kReading,
    kSlow,      // It has read less than 1 MiB within the window.
    kStalling,  // Less than 32 KiB within half of it.
    kStalled,   // Less than 32 KiB within all of it.
  };

  explicit ReadRateMonitor(std::size_t window_in_ticks) : window_(window_in_ticks) {}

  // Call this once a tick for each client that has a backlog, and then call end_tick().
  Rate observe(core::ClientId id, std::uint64_t bytes_taken);
  // Forgets those that were not observed.
  void end_tick();

 private:
  struct Progress {
    // Returns the ticks since it last read `min_bytes` more.
    std::size_t advance(std::uint64_t bytes_taken, std::size_t min_bytes);

    std::uint64_t bytes_at_last_progress;
    std::size_t ticks = 0;
  };
  struct ClientProgress {
    Progress stalled;
    Progress slow;
  };

  const std::size_t window_;
  std::unordered_map<core::ClientId, ClientProgress> previous_tick_;
  std::unordered_map<core::ClientId, ClientProgress> current_tick_;
};

}  // namespace holler::server
