#include "tests/bench/rig.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

namespace holler::bench {
namespace {

// Below the shortest listen backlog (Mosquitto's 100), where an overflow would cost a second.
constexpr std::size_t kJoiningAtOnce = 64;

}  // namespace

Rig::Rig(std::uint16_t port, MakeDialect make_dialect, Workload workload, Handshake handshake,
         std::optional<std::uint16_t> subscribers_port)
    : workload_(std::move(workload)), dialect_(make_dialect(workload_)), clients_(port, handshake) {
  for (std::size_t feed = 0; feed < workload_.feeds.size(); ++feed) {
    publishers_.push_back({&join(dialect_->publisher(feed))});
  }
  clients_.turn_to(subscribers_port.value_or(port));
  for (std::size_t index = 0; index < workload_.audiences.size(); ++index) {
    const Audience& audience = workload_.audiences[index];
    for (std::size_t member = 0; member < audience.subscribers; ++member) {
      subscribers_.push_back({&join(dialect_->subscriber(index)), &audience});
    }
  }
  clients_.await_answers();
}

Connection& Rig::join(std::unique_ptr<Session> session) {
  Connection& connection = clients_.connect(std::move(session));
  connection.ping();
  if (clients_.connections().size() % kJoiningAtOnce == 0) clients_.await_answers();
  return connection;
}

void Rig::flood(Seconds duration, std::size_t window) {
  // Topping up by single messages would spend the generator on system calls.
  const std::size_t least = std::max<std::size_t>(window / 4, 1);
  for (const auto start = Clock::now(); Clock::now() - start < duration; clients_.wait()) {
    for (std::size_t publisher = 0; publisher < publishers_.size(); ++publisher) {
      if (const std::size_t free = room(publisher, window, window); free >= least) {
        publish(publisher, free);
      }
    }
  }
  drain();
}

void Rig::deliver(std::size_t messages) {
  for (std::size_t left = messages; left > 0; clients_.wait()) {
    left -= publish(0, room(0, workload_.window, left));
  }
  drain();
}

void Rig::burst(std::size_t messages) {
  for (const Subscriber& subscriber : subscribers_) subscriber.connection->set_reading(false);
  for (std::size_t left = messages; left > 0; clients_.await_answers()) {
    left -= publish(0, left);
    publishers_.front().connection->ping();
  }
  for (const Subscriber& subscriber : subscribers_) subscriber.connection->set_reading(true);
  drain();
}

std::vector<double> Rig::pace(Seconds duration, double per_second) {
  std::vector<double> delays(static_cast<std::size_t>(duration.count() * per_second) + 1);
  const std::uint64_t delivered_before = delivered();
  const auto start = Clock::now();
  double now = 0;
  std::size_t sent = 0;
  for (std::size_t timed = 0; timed < delays.size();) {
    const std::size_t due = std::min(static_cast<std::size_t>(now * per_second) + 1, delays.size());
    sent += publish(0, room(0, workload_.window, due - sent));
    // No sleep is as short as the gap between two messages, so spin while the schedule runs.
    if (due < delays.size()) {
      clients_.poll({});
    } else {
      clients_.wait();
    }
    now = seconds_since(start);
    for (const auto arrived = std::min(delivered() - delivered_before, delays.size());
         timed < arrived; ++timed) {
      delays[timed] = now - (static_cast<double>(timed) / per_second);
    }
  }
  return delays;
}

void Rig::idle(Seconds duration) {
  for (const auto start = Clock::now(); Clock::now() - start < duration;) {
    clients_.poll(std::chrono::milliseconds(10));
  }
}

void Rig::audit() {
  for (const Publisher& publisher : publishers_) publisher.connection->ping();
  clients_.await_answers();
  for (const Subscriber& subscriber : subscribers_) subscriber.connection->ping();
  clients_.await_answers();

  // Nobody is short, so if the total is right, nobody has too many either.
  for (std::size_t publisher = 0; publisher < publishers_.size(); ++publisher) {
    if (room(publisher, workload_.window, workload_.window) < workload_.window) {
      throw std::runtime_error("a subscriber is short of messages");
    }
  }
  if (delivered() != deliveries_due_) {
    throw std::runtime_error(
        fmt::format("{} deliveries came, but {} were due", delivered(), deliveries_due_));
  }
}

// How many of `wanted` messages fit in the window, which the slowest subscriber holds back.
std::size_t Rig::room(std::size_t publisher, std::size_t window, std::size_t wanted) {
  Publisher& state = publishers_[publisher];
  if (state.sent - state.settled + wanted <= window) return wanted;
  state.settled = state.sent;
  for (const Subscriber& subscriber : subscribers_) {
    state.settled = std::min(state.settled, next_due(subscriber, publisher));
  }
  return std::min(wanted, window - (state.sent - state.settled));
}

std::size_t Rig::publish(std::size_t publisher, std::size_t at_most) {
  const std::size_t count = publishers_[publisher].connection->publish(at_most);
  publishers_[publisher].sent += count;
  deliveries_due_ += count * workload_.fan_out;
  return count;
}

// The number, among all that the publisher sends, of the subscriber's next message from it.
std::uint64_t Rig::next_due(const Subscriber& subscriber, std::size_t publisher) const {
  const std::vector<Delivery>& due = subscriber.audience->due[publisher];
  if (due.empty()) return std::numeric_limits<std::uint64_t>::max();
  const std::uint64_t had = subscriber.connection->session().delivered_from(publisher);
  return (had / due.size() * workload_.feeds[publisher].size()) + due[had % due.size()].message;
}

void Rig::drain() {
  while (delivered() < deliveries_due_) clients_.wait();
}

}  // namespace holler::bench
