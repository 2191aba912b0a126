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

  // Its first heartbeat makes a broker known. Returns whether it was unknown or silent.
  bool on_heartbeat(session::BrokerStatus status, Clock::time_point now);
  // For any entry.
  void on_entry(std::uint64_t broker, Clock::time_point now);
  // It has stopped, and all that it accepted is in the stream.
  void on_goodbye(std::uint64_t broker);
  // After an outage, which may have silenced the others too.
  void restart_clocks(Clock::time_point now);
  // Marks those that have not been heard since `time` as silent. Returns the names of the new ones.
  std::vector<std::string> mark_silent(Clock::time_point time);

  // A silent one is listed for some minutes, or until a new broker has its name.
  std::vector<session::BrokerStatus> list() const;

 private:
  struct Peer {
    session::BrokerStatus status;
    Clock::time_point last_heard;
    bool is_silent = false;
  };

  mutable std::mutex mutex_;
  std::map<std::uint64_t, Peer> peers_;
};

}  // namespace holler::cluster
