#include "tests/bench/connection_set.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <tuple>

namespace holler::bench {
namespace {

constexpr std::size_t kEnteringAtOnce = 500;

class Listener final : public Session {
 public:
  Listener() : Session(1) {}

  std::size_t read(std::string_view bytes) override {
    const std::size_t whole = bytes.rfind('\n') + 1;
    if (whole == 0) return 0;
    const std::string_view lines = bytes.substr(0, whole);
    if (lines == "PONG\n") {
      count_pong();
    } else if (lines == ConnectionSet::line(delivered())) {
      count_deliveries(0, 1);
    } else {
      throw std::runtime_error(fmt::format("a listener got {:?}", lines));
    }
    return whole;
  }

  Batch publish(std::size_t /*at_most*/) override { return {}; }

  bool ping() override {
    output() += "PING\n";
    return true;
  }
};

void report_time(const Descriptor& channel) {
  const Clock::time_point now = Clock::now();
  checked(::write(channel.get(), &now, sizeof now), "write");
}

void attend(std::uint16_t port, std::size_t size, const Descriptor& channel) {
  Clients clients(port);
  for (std::size_t count = 1; count <= size; ++count) {
    clients.connect(std::make_unique<Listener>()).ping();
    if (count % kEnteringAtOnce == 0) clients.await_answers();
  }
  clients.await_answers();
  report_time(channel);

  char signal = 0;
  for (std::size_t due = size; ::read(channel.get(), &signal, 1) == 1; due += size) {
    while (clients.delivered() < due) clients.wait();
    report_time(channel);
  }
}

}  // namespace

ConnectionSet::ConnectionSet(std::uint16_t port, std::size_t size) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  channel_ = Descriptor(ends[0]);
  {
    const Descriptor other_end(ends[1]);
    id_ = checked(::fork(), "fork");
    if (id_ == 0) {
      try {
        checked(::prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl");
        attend(port, size, other_end);
      } catch (const std::exception& error) {
        static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
      }
      ::_exit(1);
    }
  }
  try {
    std::ignore = await_heard();
  } catch (const std::exception&) {
    end();
    throw;
  }
}

ConnectionSet::~ConnectionSet() { end(); }

void ConnectionSet::end() const {
  ::kill(id_, SIGKILL);
  ::waitpid(id_, nullptr, 0);
}

std::string ConnectionSet::line(std::uint64_t round) {
  return "hello everyone, for time number " + std::to_string(round) + "\n";
}

void ConnectionSet::listen() const {
  checked(::send(channel_.get(), "!", 1, MSG_NOSIGNAL), "send");
}

Clock::time_point ConnectionSet::await_heard() const {
  Clock::time_point time;
  if (checked(::read(channel_.get(), &time, sizeof time), "read") == 0) {
    throw std::runtime_error("a process of the crowd has failed");
  }
  return time;
}

}  // namespace holler::bench
