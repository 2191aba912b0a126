#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/endpoint.h"
#include "tests/support/process.h"
#include "tests/support/scratch_directory.h"

namespace holler::test {

// The command that runs the built hollerd with `flags`.
std::vector<std::string> hollerd(std::vector<std::string> flags = {});

// A running hollerd on free ports, with HOLLER_THREADS threads, or one if that is not set.
// It has a data directory of its own.
// Declare it before its clients: it stops at once only when they have closed.
class Broker {
 public:
  // Returns once the broker listens, and throws if it does not.
  explicit Broker(std::vector<std::string> flags = {}, ProcessOptions options = {});
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  Broker(Broker&&) = delete;
  Broker& operator=(Broker&&) = delete;
  // Calls stop(), and prints the log if the test has failed.
  ~Broker();

  // Every Broker made from now on has a twin, and both get `flags`, which make them a cluster.
  // stop(), restart() and reload() act on both. With no flags, brokers stand alone again.
  static void make_twins(std::vector<std::string> flags);
  // The broker for a new connection: this one and its twin take turns.
  [[nodiscard]] const Broker& next() const;
  // The other one of two twins, or null.
  [[nodiscard]] const Broker* twin() const { return twin_; }

  // Sends `signal` and waits for the exit. Fails the test on a sanitizer report, or on a status
  // other than 0 unless the signal is SIGKILL. Does nothing if already stopped.
  void stop(int signal = SIGTERM);
  // Stops the broker if it runs, and starts it on the same ports and data, with an empty log.
  void restart();
  // Sends SIGHUP, and returns what is logged up to the outcome.
  std::string reload() const;

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] std::uint16_t port() const { return endpoint_.port; }
  // 0 if the log names no such port.
  [[nodiscard]] std::uint16_t frame_port() const { return frame_port_; }
  [[nodiscard]] std::uint16_t http_port() const { return http_port_; }
  // It is opened by the flags `--amqp-port 0`.
  [[nodiscard]] std::uint16_t amqp_port() const { return amqp_port_; }
  // Unless the test has named another. It exists once the broker has stored something.
  [[nodiscard]] std::filesystem::path data() const { return scratch_.path() / "data"; }
  [[nodiscard]] std::string log() const { return process_->errors(); }
  [[nodiscard]] Process& process() const { return *process_; }

 private:
  Broker(std::vector<std::string> flags, ProcessOptions options, const Broker* twin);

  void start();
  void stop_alone(int signal);
  void start_again();
  std::string reload_alone() const;

  ScratchDirectory scratch_;
  std::vector<std::string> flags_;
  ProcessOptions options_;
  std::unique_ptr<Process> process_;
  Endpoint endpoint_;
  std::uint16_t frame_port_ = 0;
  std::uint16_t http_port_ = 0;
  std::uint16_t amqp_port_ = 0;
  bool stopped_ = true;
  const Broker* twin_ = nullptr;
  std::unique_ptr<Broker> owned_twin_;
  mutable std::atomic<unsigned> turns_ = 0;
};

}  // namespace holler::test
