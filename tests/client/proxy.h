#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <thread>

#include "tests/support/descriptor.h"

namespace holler::test {

// Relays loopback connections to a port, and misbehaves when told to.
class Proxy {
 public:
  explicit Proxy(std::uint16_t target);

  std::uint16_t port() const { return port_; }
  // For new connections.
  void set_target(std::uint16_t target) { target_ = target; }
  // Resets every connection.
  void cut();
  // While silent, it discards all bytes and tells neither side that the other has gone.
  void set_silent(bool silent) { silent_ = silent; }
  // While down, it closes each new connection at once.
  void set_down(bool down) { down_ = down; }
  // How much it has discarded of what clients sent.
  std::size_t swallowed() const { return swallowed_; }

 private:
  struct Pair {
    Descriptor client;
    Descriptor server;
  };

  void turn();
  void accept();
  bool relay(const Descriptor& from, const Descriptor& to, bool from_client);

  std::atomic<std::uint16_t> target_;
  std::uint16_t port_ = 0;
  Descriptor listener_;
  std::list<Pair> pairs_;
  std::atomic<bool> cutting_ = false;
  std::atomic<bool> silent_ = false;
  std::atomic<bool> down_ = false;
  std::atomic<std::size_t> swallowed_ = 0;
  std::jthread thread_;
};

}  // namespace holler::test
