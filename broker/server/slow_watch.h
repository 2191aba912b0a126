#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/text/units.h"

namespace holler::server {

// Judges a subscriber that has been over its backlog limit. It counts ticks instead of reading a
// clock, so time in which the broker itself stood still is not held against anyone.
class SlowWatch {
 public:
  static constexpr core::Duration kTick{100};
  static constexpr std::uint32_t kTicksPerSecond = 10;
  static constexpr std::uint32_t kMemory = 60 * kTicksPerSecond;

  struct Patience {
    core::Duration stall = std::chrono::seconds(3);    // For reading 1 MiB.
    core::Duration holdup = std::chrono::seconds(10);  // Of others, within kMemory.
  };

  struct Sample {
    std::uint64_t bytes_taken = 0;
    bool has_backlog = false;
    bool over_limit = false;
    bool kept_others_waiting = false;
  };

  static std::size_t whole_ticks(core::Duration time) {
    return static_cast<std::size_t>((time + kTick - core::Duration(1)) / kTick);
  }

  explicit SlowWatch(Patience patience);

  // Returns the reason to cut the subscriber off, if there is one.
  std::optional<std::string> tick(const Sample& sample);
  // Nothing that it remembers can count any more.
  bool is_spent() const { return ticks_under_limit_ >= kMemory; }

 private:
  Patience patience_;
  std::vector<std::uint64_t> taken_;
  std::bitset<kMemory> kept_others_waiting_;
  std::uint64_t ticks_with_backlog_ = 0;
  std::uint32_t ticks_under_limit_ = 0;
};

}  // namespace holler::server
