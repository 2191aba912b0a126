#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/bench/dialect.h"
#include "tests/bench/system.h"
#include "tests/bench/tls.h"

namespace holler::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline double seconds_since(Clock::time_point start) {
  return Seconds(Clock::now() - start).count();
}

// What the connections of one Clients have in common.
struct Loop {
  Descriptor epoll = new_epoll();
  std::vector<char> read_buffer;
  std::uint64_t delivered = 0;
  std::uint64_t awaited = 0;  // pongs and closes still to come
};

// Moves a session's bytes over a socket, without ever blocking.
class Connection {
 public:
  Connection(Loop& loop, Descriptor socket, Handshake handshake, std::unique_ptr<Session> session);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  Connection(Connection&&) = delete;
  Connection& operator=(Connection&&) = delete;
  ~Connection() = default;

  [[nodiscard]] const Session& session() const { return *session_; }

  // Sends as many of the next `at_most` messages as the socket and the protocol take now.
  std::size_t publish(std::size_t at_most);
  void send(std::string_view commands);
  void ping();
  void set_reading(bool reading);
  // Half-closes, and expects the broker to close in turn.
  void leave();
  void serve(std::uint32_t events);

 private:
  void receive();
  std::optional<std::size_t> read(std::span<char> room);
  bool flush();
  bool write(std::string_view& bytes);
  void watch(bool writing);

  Loop& loop_;
  Descriptor socket_;
  std::optional<TlsStream> tls_;
  std::unique_ptr<Session> session_;
  std::string unread_;
  std::string_view unsent_batch_;
  std::uint32_t watched_ = EPOLLIN;
  bool reading_ = true;
  bool leaving_ = false;
};

// Connections to one broker, served by one thread.
class Clients {
 public:
  explicit Clients(std::uint16_t port, Handshake handshake = Handshake::kNever)
      : port_(port), handshake_(handshake) {}

  // Nothing is sent until the connection is first used.
  Connection& connect(std::unique_ptr<Session> session);
  // Later connections go to another broker.
  void turn_to(std::uint16_t port) { port_ = port; }
  std::deque<Connection>& connections() { return connections_; }
  [[nodiscard]] std::uint64_t delivered() const { return loop_.delivered; }

  // Serves the connections that are ready, or become so in time. False if there were none.
  bool poll(std::chrono::milliseconds timeout);
  // The same, but a broker that stays silent fails the run.
  void wait();
  // Serves until every ping and every leave has been answered.
  void await_answers();

 private:
  static constexpr int kEventsAtOnce = 128;

  std::uint16_t port_;
  Handshake handshake_;
  Loop loop_;
  std::deque<Connection> connections_;
  std::array<epoll_event, kEventsAtOnce> events_{};
};

}  // namespace holler::bench
