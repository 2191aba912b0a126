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

  // Once a tick for each client that has a backlog, and then end_tick().
  Rate observe(core::ClientId id, std::uint64_t bytes_taken);
  // Forgets those that were not observed.
  void end_tick();

 private:
  struct Mark {
    // Returns the ticks since it last read `least` more.
    std::size_t advance(std::uint64_t bytes_taken, std::size_t least);

    std::uint64_t taken;
    std::size_t ticks = 0;
  };
  struct Marks {
    Mark stalled;
    Mark slow;
  };

  const std::size_t window_;
  std::unordered_map<core::ClientId, Marks> earlier_;
  std::unordered_map<core::ClientId, Marks> observed_;
};

}  // namespace holler::server
