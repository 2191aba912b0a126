#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "broker/session/admin.h"

namespace holler::cluster {

// The other brokers, as their entries in the stream show them. Any thread may call it.
class Peers {
 public:
  using Clock = std::chrono::steady_clock;

  // These two return whether the broker was unknown or silent.
  bool on_heartbeat(session::BrokerStatus status, Clock::time_point now);
  bool on_other_entry(std::uint64_t broker, Clock::time_point now);
  // It has stopped, and all that it accepted is in the stream.
  void on_goodbye(std::uint64_t broker);
  // Counts every peer's silence from now. After this broker has stalled or lost Valkey, earlier
  // silence proves nothing. It does so once for each silence, or a slow link could hide a death.
  void restart_clocks(Clock::time_point now);
  // Marks those that have not been heard since `time` as silent. Returns the new ones.
  std::vector<session::BrokerStatus> mark_silent(Clock::time_point time);

  // Whether one has not been heard since `time`, and so may yet cause a gap.
  bool has_overdue(Clock::time_point time) const;

  // Forgets the silent ones that will not return: a new broker has their name, or they have been
  // silent for ten minutes. Returns whether there were any.
  bool forget_dead(Clock::time_point now);

  std::vector<session::BrokerStatus> list() const;

 private:
  struct Peer {
    session::BrokerStatus status;
    Clock::time_point first_heard;
    Clock::time_point last_heard;
    Clock::time_point clock_start;  // Its silence counts from here.
    bool is_silent = false;
  };

  // `mutex_` must be held.
  bool hear(std::uint64_t broker, Clock::time_point now);

  mutable std::mutex mutex_;
  std::map<std::uint64_t, Peer> peers_;
};

}  // namespace holler::cluster
