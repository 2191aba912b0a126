#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/process.h"
#include "tests/support/scratch_directory.h"

namespace holler::test {

// A running redis-server, or what HOLLER_TEST_VALKEY names, on a free loopback port.
class Valkey {
 public:
  // With `tls`, the flags must name its certificate.
  explicit Valkey(std::vector<std::string> flags = {}, bool tls = false)
      : flags_(std::move(flags)), tls_(tls) {
    start();
  }

  // It has what was last saved, or nothing.
  void start() {
    const char* program = ::secure_getenv("HOLLER_TEST_VALKEY");
    const std::string port = std::to_string(port_);
    std::vector<std::string> command{program != nullptr ? program : "redis-server",
                                     "--bind",
                                     "127.0.0.1",
                                     "--port",
                                     tls_ ? "0" : port,
                                     "--tls-port",
                                     tls_ ? port : "0",
                                     "--save",
                                     "",
                                     "--dir",
                                     directory_.path()};
    command.insert(command.end(), flags_.begin(), flags_.end());
    process_ = std::make_unique<Process>(command);
    process_->wait_for_output("Ready to accept connections");
  }
  void save_and_stop() {
    run({"SHUTDOWN", "SAVE"});
    process_->wait();
  }
  void lose_data() const { std::filesystem::remove(directory_.path() / "dump.rdb"); }
  void kill() { process_.reset(); }
  void signal(int number) const { process_->signal(number); }

  // What redis-cli prints. Not with a password or TLS.
  std::string run(std::vector<std::string> command) const {
    command.insert(command.begin(), {"redis-cli", "-h", "127.0.0.1", "-p", std::to_string(port_)});
    Process client(command);
    client.wait();
    return client.output();
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] std::string url() const { return (tls_ ? "valkeys://" : "valkey://") + address(); }

 private:
  // A socket that is bound and does not listen keeps others off the port, also across a restart.
  std::uint16_t reserve_port() {
    const int on = 1;
    ::setsockopt(reservation_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    checked(::bind(reservation_.get(), generic, size), "bind");
    checked(::getsockname(reservation_.get(), generic, &size), "getsockname");
    return ntohs(address.sin_port);
  }

  ScratchDirectory directory_;
  std::vector<std::string> flags_;
  bool tls_;
  Descriptor reservation_{checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")};
  std::uint16_t port_ = reserve_port();
  std::unique_ptr<Process> process_;
};

}  // namespace holler::test
