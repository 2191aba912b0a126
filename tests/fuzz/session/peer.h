#pragma once

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <memory>

#include "broker/net/handles.h"
#include "tests/fuzz/require.h"
#include "tests/fuzz/session/driver.h"

namespace holler::fuzz {

// Only a failing run waits this long.
constexpr std::chrono::milliseconds kTimeout = std::chrono::seconds(30);

// A client's connection. All that it reads is checked by its driver.
class Peer {
 public:
  Peer(net::Descriptor socket, std::unique_ptr<ProtocolDriver> driver)
      : socket_(std::move(socket)), driver_(std::move(driver)) {}

  ProtocolDriver& driver() { return *driver_; }
  bool has_ended() const { return has_ended_; }
  void add(std::string_view bytes) { unsent_ += bytes; }

  // What the broker does not take stays for the next time.
  void write(std::size_t most = SIZE_MAX) {
    const ssize_t sent = ::send(socket_.get(), unsent_.data(), std::min(most, unsent_.size()),
                                MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent <= 0) return;
    trace("sends", std::string_view(unsent_).substr(0, static_cast<std::size_t>(sent)));
    unsent_.erase(0, static_cast<std::size_t>(sent));
  }

  void end_input() {
    write();
    trace("ends its input");
    ::shutdown(socket_.get(), SHUT_WR);
  }

  // Returns what has arrived since the last call.
  std::string read() {
    std::string arrived;
    std::array<char, 16'384> buffer;
    ssize_t size = 0;
    while ((size = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0) {
      arrived.append(buffer.data(), static_cast<std::size_t>(size));
    }
    has_ended_ = size == 0 || errno != EAGAIN;
    if (!arrived.empty()) trace("gets", arrived);
    if (has_ended_) trace("is closed");
    unchecked_ += arrived;
    std::string_view rest = unchecked_;
    while (const std::size_t used = rest.empty() ? 0 : driver_->check(rest)) {
      rest.remove_prefix(used);
    }
    unchecked_.erase(0, unchecked_.size() - rest.size());
    require(!has_ended_ || unchecked_.empty(), "the output ends with a whole line or frame");
    return arrived;
  }

  bool await_output(std::chrono::milliseconds timeout) const {
    pollfd watched{socket_.get(), POLLIN, 0};
    int ready = 0;
    do {
      ready = ::poll(&watched, 1, static_cast<int>(timeout.count()));
    } while (ready < 0 && errno == EINTR);  // libFuzzer has a timer.
    return ready > 0;
  }

 private:
  // For understanding an input that fails.
  void trace(std::string_view event, std::string_view bytes = "") const {
    static const bool kIsWanted = std::getenv("HOLLER_FUZZ_TRACE") != nullptr;
    if (kIsWanted) fmt::print(stderr, "{} {} {:?}\n", socket_.get(), event, bytes);
  }

  net::Descriptor socket_;
  std::unique_ptr<ProtocolDriver> driver_;
  std::string unsent_;
  std::string unchecked_;
  bool has_ended_ = false;
};

}  // namespace holler::fuzz
