#pragma once

#include <atomic>
#include <cstddef>

#include "broker/engine/lane/lane.h"

namespace holler::engine {

// A publisher that has not waited for this long waits for spare room too, or it would be blocked
// and unblocked for every message.
constexpr Duration kWaitForSpareRoom{1000};

// How much of a lane's store a namespace may use. 0 is no cap.
inline std::size_t cap_of(const core::Namespace& ns, const Lane& lane) {
  return (lane.is_durable ? ns.max_disk : ns.max_memory).load(std::memory_order_relaxed);
}

// Whether the room is there now. This alone decides how far a limit may be exceeded: what replaces
// something may grow a full namespace by an eighth of its cap, and a full store by a fixed amount.
// Otherwise one that is full could never turn over what it has.
bool has_room_for(const Shortage& wanted);
// The same for a publisher that has waited so long. It is also true if the room can never come.
bool is_over(const Shortage& shortage, Duration wait, std::size_t memory_limit);
// What a message meets if its namespace lacks that room.
Obstacle at_cap(const Shortage& shortage);

// Keeps Namespace::memory_bytes or disk_bytes up to date, for the namespaces that have that cap.
class SizeReporter {
 public:
  SizeReporter(Lane& lane, core::NamespaceTable& namespaces)
      : lane_(lane), namespaces_(namespaces) {}

  // It does its work at most once a second.
  void run();

 private:
  Lane& lane_;
  core::NamespaceTable& namespaces_;
  Time last_run_;
};

}  // namespace holler::engine
