#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tests/bench/workload.h"

namespace holler::bench {

struct Batch {
  std::string_view bytes;
  std::size_t messages = 0;
};

// One connection's side of a protocol. It sees no socket: its owner hands it what arrives, and
// sends whatever it appends to output(), starting with its handshake and subscriptions.
class Session {
 public:
  explicit Session(std::size_t publishers) : delivered_(publishers) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  Session(Session&&) = delete;
  Session& operator=(Session&&) = delete;
  virtual ~Session() = default;

  // Checks and counts what the broker sent, and throws at anything that was not due. Returns the
  // number of bytes used; the rest comes again with more behind it. May append to output().
  virtual std::size_t read(std::string_view bytes) = 0;

  // The next messages of the feed: no more than `at_most`, and none if the protocol allows none
  // now. The bytes must stay valid until the next call, which comes only after they were sent.
  virtual Batch publish(std::size_t at_most) = 0;

  // Asks for a pong once everything sent so far has taken effect. False if there is no way to ask.
  virtual bool ping() = 0;

  std::string& output() { return output_; }
  [[nodiscard]] std::uint64_t pongs() const { return pongs_; }
  [[nodiscard]] std::uint64_t delivered() const { return total_delivered_; }
  [[nodiscard]] std::uint64_t delivered_from(std::size_t publisher) const {
    return delivered_[publisher];
  }

 protected:
  void count_pong() { ++pongs_; }
  void count_deliveries(std::size_t publisher, std::size_t count) {
    delivered_[publisher] += count;
    total_delivered_ += count;
  }

 private:
  std::string output_;
  std::vector<std::uint64_t> delivered_;
  std::uint64_t total_delivered_ = 0;
  std::uint64_t pongs_ = 0;
};

// One workload in one protocol. It holds what was encoded before the clock starts, so it must
// outlive its sessions, as the workload must outlive it.
class Dialect {
 public:
  Dialect() = default;
  Dialect(const Dialect&) = delete;
  Dialect& operator=(const Dialect&) = delete;
  Dialect(Dialect&&) = delete;
  Dialect& operator=(Dialect&&) = delete;
  virtual ~Dialect() = default;

  virtual std::unique_ptr<Session> publisher(std::size_t feed) = 0;
  virtual std::unique_ptr<Session> subscriber(std::size_t audience) = 0;
};

using MakeDialect = std::unique_ptr<Dialect> (*)(const Workload&);

}  // namespace holler::bench
