#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "tests/bench/clients.h"
#include "tests/bench/dialect.h"
#include "tests/bench/workload.h"

namespace holler::bench {

// A workload's publishers and subscribers, connected to a broker in that order. Each way to drive
// them returns once everything published has been delivered, and throws at a wrong delivery.
// Those that take no window drive the first publisher alone.
class Rig {
 public:
  Rig(std::uint16_t port, MakeDialect make_dialect, Workload workload,
      Handshake handshake = Handshake::kNever, std::optional<std::uint16_t> subscribers_port = {});

  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] std::uint64_t delivered() const { return clients_.delivered(); }

  // Keeps `window` messages of each publisher in flight.
  void flood(Seconds duration, std::size_t window);
  void deliver(std::size_t messages);
  // Publishes while no subscriber reads, and lets them read only afterwards.
  void burst(std::size_t messages);
  // Publishes on a schedule. Returns each message's seconds from when it was due to its delivery.
  std::vector<double> pace(Seconds duration, double per_second);
  // Publishes nothing, but answers the broker.
  void idle(Seconds duration);

  // Fails the run unless every subscriber has had exactly what it was due, and nothing more comes.
  void audit();

 private:
  struct Publisher {
    Connection* connection;
    std::uint64_t sent = 0;
    std::uint64_t settled = 0;  // the messages before this one have reached all their subscribers
  };
  struct Subscriber {
    Connection* connection;
    const Audience* audience;
  };

  Connection& join(std::unique_ptr<Session> session);
  std::size_t room(std::size_t publisher, std::size_t window, std::size_t wanted);
  std::size_t publish(std::size_t publisher, std::size_t at_most);
  [[nodiscard]] std::uint64_t next_due(const Subscriber& subscriber, std::size_t publisher) const;
  void drain();

  Workload workload_;
  std::unique_ptr<Dialect> dialect_;
  Clients clients_;
  std::vector<Publisher> publishers_;
  std::vector<Subscriber> subscribers_;
  std::uint64_t deliveries_due_ = 0;
};

}  // namespace holler::bench
