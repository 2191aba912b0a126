#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <list>
#include <stdexcept>
#include <thread>

#include "tests/bench/cluster_servers.h"
#include "tests/bench/connection_set.h"
#include "tests/bench/row.h"
#include "tests/bench/wires.h"

namespace holler::bench {
namespace {

constexpr std::size_t kMultitude = 50'000;
constexpr std::uint64_t kChatLines = 3;
constexpr Seconds kSettling(2.5);

Descriptor connect_and_send(const Broker& broker, std::string_view bytes) {
  Descriptor socket = tcp_socket();
  Loopback(broker.port()).connect(socket);
  checked(::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "send");
  return socket;
}

// NATS confirms a subscription before other nodes know of it. They learn of them in order, so once
// a new one works, the earlier ones do.
void await_nats_route(const Broker& from, const Broker& to) {
  const Descriptor subscriber = connect_and_send(to, "SUB probe 1\r\n");
  const Descriptor publisher = connect_and_send(from, "");
  std::string heard;
  for (const auto start = Clock::now(); heard.find("MSG probe") == std::string::npos;) {
    if (seconds_since(start) > 30) throw std::runtime_error("the nodes did not find each other");
    constexpr std::string_view kProbe = "PUB probe 0\r\n\r\n";
    checked(::send(publisher.get(), kProbe.data(), kProbe.size(), MSG_NOSIGNAL), "send");
    pollfd readable{.fd = subscriber.get(), .events = POLLIN};
    if (checked(::poll(&readable, 1, 10), "poll") == 0) continue;
    std::array<char, 4096> bytes{};
    const auto size = checked(::recv(subscriber.get(), bytes.data(), bytes.size(), 0), "recv");
    heard.append(bytes.data(), static_cast<std::size_t>(size));
  }
}

Rig connect_across(const Trial& trial, const Broker& from, const Broker& to) {
  return {from.port(), trial.contestant->dialect, one_topic({}), Handshake::kNever, to.port()};
}

// The rate, and the CPU time of a message in the first server, the second, and all together.
Sample flood_across(const Trial& trial, Rig& rig, const std::vector<const Broker*>& servers) {
  rig.flood(trial.warm_up(), rig.workload().window);
  std::vector<Meter> meters;
  meters.reserve(servers.size());
  for (const Broker* server : servers) meters.emplace_back(*server, rig);
  rig.flood(trial.duration, rig.workload().window);
  std::vector<Cost> costs(meters.size());
  std::ranges::transform(meters, costs.begin(), &Meter::per_delivery);
  rig.audit();
  double all = 0;
  for (const Cost& cost : costs) all += cost.broker_cpu;
  return {{1 / costs[0].elapsed, costs[0].broker_cpu, costs[1].broker_cpu, all}};
}

Sample measure_across(const Trial& trial) {
  if (trial.contestant->role == Role::kHoller) {
    const Valkey valkey(trial);
    const Broker from = valkey.start_member(trial);
    const Broker to = valkey.start_member(trial);
    Rig rig = connect_across(trial, from, to);
    return flood_across(trial, rig, {&from, &to, &valkey.server()});
  }
  const std::string cluster = "cluster { name: bench, listen: \"127.0.0.1:-1\"";
  const Broker from = trial.start({.nats_config = cluster + " }\n"});
  const std::string route = from.process().await_line("Listening for route connections on ");
  const Broker to =
      trial.start({.nats_config = cluster + ", routes: [\"nats://" + route + "\"] }\n"});
  Rig rig = connect_across(trial, from, to);
  await_nats_route(from, to);
  return flood_across(trial, rig, {&from, &to});
}

Sample measure_multitude(const Trial& trial) {
  const Valkey valkey(trial);
  const std::array brokers{valkey.start_member(trial), valkey.start_member(trial),
                           valkey.start_member(trial)};
  const auto sum = [&brokers](double (Process::*figure)() const) {
    double total = 0;
    for (const Broker& broker : brokers) total += (broker.process().*figure)();
    return total;
  };
  const double empty = sum(&Process::resident_bytes);

  const Descriptor speaker = connect_and_send(brokers.front(), "");
  std::list<ConnectionSet> crowds;
  for (std::size_t left = kMultitude - 1; const Broker& broker : brokers) {
    const std::size_t size = left / (brokers.size() - crowds.size());
    crowds.emplace_back(broker.port(), size);
    left -= size;
  }
  std::this_thread::sleep_for(kSettling);
  const double full = sum(&Process::resident_bytes);

  const double cpu_before = sum(&Process::cpu_seconds);
  std::vector<double> times;
  for (std::uint64_t round = 0; round < kChatLines; ++round) {
    for (const ConnectionSet& crowd : crowds) crowd.listen();
    const std::string line = ConnectionSet::line(round);
    const Clock::time_point start = Clock::now();
    checked(::send(speaker.get(), line.data(), line.size(), MSG_NOSIGNAL), "send");
    Clock::time_point end = start;
    for (const ConnectionSet& crowd : crowds) end = std::max(end, crowd.await_heard());
    times.push_back(Seconds(end - start).count());
  }
  const double cpu = sum(&Process::cpu_seconds) - cpu_before;
  return {{median(std::move(times)), full, (full - empty) / kMultitude,
           cpu / kChatLines / (kMultitude - 1)}};
}

}  // namespace

std::vector<Row> cluster_rows() {
  return {
      {.name = "across",
       .group = "cluster",
       .method =
           "`128b`, unpinned, with the publisher at one broker and the subscriber at another. "
           "Holler's two share a Redis without persistence. NATS's two have a route.",
       .figures = {{"1 to 1 across two brokers, 128 B", kPerSecond, times_peer("nats", 2)},
                   {"across two brokers: CPU a message at the publisher's", kNanoseconds},
                   {"across two brokers: CPU a message at the subscriber's", kNanoseconds},
                   {"across two brokers: CPU a message in all servers", kNanoseconds}},
       .measure = measure_across,
       .participants = Participants::kHollerAndOnePeer,
       .pinned = false},
      {.name = "multitude",
       .group = "cluster",
       .method = "50,000 connections, a third at each of three brokers that share a Redis, rest in "
                 "the room for 2.5 s. Three processes hold them, from several loopback addresses. "
                 "The time runs until the last has checked a line that one of them said, and is "
                 "the median of three lines. Memory is resident, without the kernel's sockets.",
       .figures = {{"one chat line to 50,000 on three brokers", kMilliseconds, absolute(1)},
                   {"those three brokers' memory", kMebibytes},
                   {"its growth for each connection", kBytes},
                   {"their CPU for each listener of a line", kMicroseconds}},
       .measure = measure_multitude,
       .participants = Participants::kHollerAlone,
       .pinned = false}};
}

}  // namespace holler::bench
