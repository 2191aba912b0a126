#pragma once

#include <chrono>
#include <optional>

#include "broker/core/message/owned_message.h"

namespace holler::postgres {

// How far the database's clock is ahead of this broker's. Either may be set at any moment, and the
// machine may sleep, so both are tracked against the steady clock and looked at often.
class ServerClock {
 public:
  using Steady = std::chrono::steady_clock;

  // It is 0 until both clocks are known.
  core::Duration skew() const { return skew_; }

  void set_own_time(core::Time now);
  // Whether a transaction that begins now should first ask the server for the time.
  bool needs_reading() const { return own_offset_ && Steady::now() >= next_reading_; }
  // The server has just answered that it is `since_1970`.
  void add_reading(Steady::time_point asked, core::Duration since_1970);

 private:
  // Each clock's time, less that of the steady clock.
  std::optional<core::Duration> own_offset_;
  std::optional<core::Duration> server_offset_;
  Steady::time_point next_reading_;
  Steady::duration round_trip_ = std::chrono::milliseconds(10);  // The quickest, or this at most.
  core::Duration skew_{0};
};

}  // namespace holler::postgres
