#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>

#include "broker/core/message/delivery.h"

namespace holler::server {

// Tells the clients that read their backlog from those that do not, while memory for backlogs is
// short. Like SlowWatch it counts ticks, so a pause of the broker's own is held against nobody.
class ReaderWatch {
 public:
  enum class Pace : std::uint8_t {
    kReading,
    kSlow,      // It has read less than 1 MiB within the patience.
    kStalling,  // Less than 32 KiB within half of it.
    kStalled,   // Less than 32 KiB within all of it.
  };

  explicit ReaderWatch(std::size_t patience_in_ticks) : patience_(patience_in_ticks) {}

  // Once a tick for each client that has a backlog, and then end_tick().
  Pace observe(core::ClientId id, std::uint64_t bytes_taken);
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

  const std::size_t patience_;
  std::unordered_map<core::ClientId, Marks> earlier_;
  std::unordered_map<core::ClientId, Marks> observed_;
};

}  // namespace holler::server
