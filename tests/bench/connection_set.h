#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "tests/bench/clients.h"

namespace holler::bench {

// Connections in the room of one broker. They are in a process of their own, because one process
// may not have the descriptors for several such crowds.
class ConnectionSet {
 public:
  // Returns once all are in the room.
  ConnectionSet(std::uint16_t port, std::size_t size);
  ConnectionSet(const ConnectionSet&) = delete;
  ConnectionSet& operator=(const ConnectionSet&) = delete;
  ConnectionSet(ConnectionSet&&) = delete;
  ConnectionSet& operator=(ConnectionSet&&) = delete;
  ~ConnectionSet();

  // What is to be said in each round, from 0.
  static std::string line(std::uint64_t round);

  void listen() const;
  // When the last of them had the round's line. Throws if one got anything else.
  [[nodiscard]] Clock::time_point await_heard() const;

 private:
  void end() const;

  Descriptor channel_{-1};
  pid_t id_ = -1;
};

}  // namespace holler::bench
