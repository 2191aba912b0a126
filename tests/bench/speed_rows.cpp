#include <algorithm>
#include <iterator>
#include <utility>

#include "tests/bench/row.h"

namespace holler::bench {
namespace {

constexpr std::size_t kCrowd = 15'000;
constexpr std::size_t kBroadcasts = 3;
constexpr double kPacedRate = 100'000;

// Long enough for brokers to give back memory, and for NATS to finish its first round of pings.
constexpr Seconds kCrowdRest(2.5);

struct Throughput {
  std::string name;
  std::string label;
  std::string method;
  std::function<Workload()> workload;
  double target;
  Participants participants = Participants::kEveryone;
};

Row throughput_row(const Throughput& spec) {
  return {.name = spec.name,
          .group = "speed",
          .method = spec.method,
          .figures = {{spec.label, kPerSecond, times_best_peer(spec.target)}},
          .measure =
              [workload = spec.workload](const Trial& trial) {
                const Broker broker = trial.start();
                Rig rig = trial.connect(broker, workload());
                const Cost cost = trial.flood(broker, rig);
                return Sample{{1 / cost.elapsed}, cost};
              },
          .participants = spec.participants};
}

Row unpinned_row(const Throughput& spec) {
  Row row = throughput_row({.name = spec.name + "-unpinned",
                            .label = spec.label + ", unpinned",
                            .method = "As `" + spec.name + "`, with no process pinned.",
                            .workload = spec.workload,
                            .target = 1});
  row.group = "unpinned";
  row.pinned = false;
  return row;
}

std::function<Workload()> shaped(const Shape& shape) {
  return [shape] { return one_topic(shape); };
}

double time_one_message(Rig& rig) {
  const auto start = Clock::now();
  rig.deliver(1);
  return seconds_since(start);
}

Sample measure_latency(const Trial& trial) {
  const Broker broker = trial.start({.for_latency = true});
  Rig rig = trial.connect(broker, one_topic({}));
  rig.flood(trial.warm_up(), 1);
  const Meter meter(broker, rig);
  std::vector<double> times;
  for (const auto start = Clock::now(); Clock::now() - start < trial.duration;) {
    times.push_back(time_one_message(rig));
  }
  const Cost cost = meter.per_delivery();
  rig.audit();
  return {{median(std::move(times))}, cost};
}

Sample measure_paced(const Trial& trial) {
  const Broker broker = trial.start({.for_latency = true});
  Rig rig = trial.connect(broker, one_topic({}));
  rig.pace(trial.warm_up(), kPacedRate);
  const Meter meter(broker, rig);
  const std::vector<double> delays = rig.pace(trial.duration, kPacedRate);
  const Cost cost = meter.per_delivery();
  rig.audit();
  return {{quantile(delays, 0.99), quantile(delays, 0.999)}, cost};
}

Sample measure_crowd(const Trial& trial) {
  const Broker broker = trial.start({.for_latency = true});
  const double empty = broker.process().resident_bytes();
  Rig rig = trial.connect(broker, one_topic({.subscribers = kCrowd}));
  rig.idle(kCrowdRest);
  const double bytes_each = (broker.process().resident_bytes() - empty) / kCrowd;

  const Meter meter(broker, rig);
  std::vector<double> times(kBroadcasts);
  for (double& time : times) time = time_one_message(rig);
  const Cost cost = meter.per_delivery();
  rig.audit();
  return {{bytes_each, median(std::move(times))}, cost};
}

// Connections are dealt to shards in turn, so an idle one between the publisher and the subscriber
// puts these two on the same shard.
Sample measure_handover(const Trial& trial) {
  const auto cpu_per_message = [&trial](std::size_t idle_between) {
    Workload workload = one_topic({});
    workload.audiences.insert(workload.audiences.begin(),
                              {.subscribers = idle_between, .due = {std::vector<Delivery>()}});
    const Broker broker = trial.start({.holler_threads = "2"});
    Rig rig = trial.connect(broker, std::move(workload));
    return trial.flood(broker, rig).broker_cpu;
  };
  const double within = cpu_per_message(1);
  const double across = cpu_per_message(0);
  return {{within, across, across - within}};
}

}  // namespace

std::vector<Row> speed_rows() {
  const std::string one_to_one = "One publisher floods one subscriber on one topic.";
  const std::vector<Throughput> first = {
      {"16b", "1 to 1, 16 B", one_to_one, shaped({.payload = 16}), 7},
      {"128b", "1 to 1, 128 B", one_to_one, shaped({}), 6},
      {"16k", "1 to 1, 16 KiB", one_to_one, shaped({.payload = 16 * kKiB}), 1.1},
      {"fanout", "1 to 100, 128 B",
       "One publisher floods 100 subscribers on one topic; the rate counts deliveries.",
       shaped({.subscribers = 100}), 8}};

  std::vector<Row> rows = {
      throughput_row({"topics", "10,000 topics, 128 B",
                      "One publisher goes through 10,000 topics in shuffled order; each of 100 "
                      "subscribers has subscribed to 100 of them by name.",
                      scattered_topics, 2.5, Participants::kBrokers}),
      throughput_row({"wildcards", "10,000 topics by wildcard, 128 B",
                      "The traffic of `topics`, but each subscriber holds one pattern, "
                      "`bench.NN.*` (`PSUBSCRIBE` in Redis, `+` in MQTT).",
                      scattered_wildcards, 1, Participants::kBrokers}),
      throughput_row({"mesh", "50 to 50, 128 B",
                      "50 publishers share one topic and the limit in flight; each of 50 "
                      "subscribers gets everything, and checks each publisher's order. The rate "
                      "counts deliveries.",
                      shaped({.publishers = 50, .subscribers = 50}), 1, Participants::kBrokers}),
      {.name = "latency",
       .group = "speed",
       .method = "From publishing 128 B to having checked its delivery; only then is the next one "
                 "sent. The generator sleeps while it waits.",
       .figures = {{"one message in flight, median", kMicroseconds, times_best_peer(1.05)}},
       .measure = measure_latency},
      {.name = "paced",
       .group = "speed",
       .method = "1 to 1, 128 B, a message due every 10 µs. Each is timed from when it was due, so "
                 "falling behind counts. The generator spins, and sends together whatever is due.",
       .figures = {{"100,000/s, p99", kMicroseconds, times_best_peer(1)},
                   {"100,000/s, p99.9", kMicroseconds, times_best_peer(1)}},
       .measure = measure_paced},
      {.name = "crowd",
       .group = "speed",
       .method = "15,000 connections subscribe to one topic and rest for 2.5 s. Memory is the "
                 "growth of the broker's resident set, without the kernel's sockets. The time runs "
                 "until the last has a 128 B message, and is the median of three messages.",
       .figures = {{"15,000 connections, resident each", kBytes, absolute(1600)},
                   {"one message to those 15,000", kMilliseconds, times_best_peer(1.2)}},
       .measure = measure_crowd}};

  std::ranges::transform(first, std::inserter(rows, rows.begin()), throughput_row);
  std::ranges::transform(first, std::back_inserter(rows), unpinned_row);
  rows.push_back({.name = "handover",
                  .group = "unpinned",
                  .method = "`128b` against `--threads 2`, unpinned, with the publisher and the "
                            "subscriber first on one shard and then on two.",
                  .figures = {{"broker CPU a message, within a shard", kNanoseconds},
                              {"broker CPU a message, across shards", kNanoseconds},
                              {"cost of the hand-over", kNanoseconds}},
                  .measure = measure_handover,
                  .participants = Participants::kHollerAlone,
                  .pinned = false});
  return rows;
}

}  // namespace holler::bench
