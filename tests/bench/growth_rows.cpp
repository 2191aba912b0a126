#include <fmt/format.h>

#include <array>
#include <future>
#include <list>
#include <stdexcept>
#include <thread>
#include <utility>

#include "tests/bench/row.h"
#include "tests/bench/wires.h"

namespace holler::bench {
namespace {

using std::chrono::milliseconds;

struct Size {
  std::size_t count;
  std::string_view text;
};
using Sizes = std::array<Size, 2>;

constexpr Sizes kMany{{{100'000, "100,000"}, {1'000'000, "1,000,000"}}};
constexpr Sizes kChurnRates{{{1'000, "1,000"}, {10'000, "10,000"}}};
constexpr Sizes kWaves{{{1'500, "1,500"}, {15'000, "15,000"}}};
constexpr Sizes kStalled{{{1, "1 subscriber"}, {10, "10 subscribers"}}};
constexpr std::array<std::size_t, 3> kFlooded{1, 10, 100};

constexpr std::size_t kSubscriptionsPerConnection = 50'000;
constexpr std::size_t kCommandsAtOnce = 1000;
constexpr std::size_t kBurstMessages = 12 * kKiB;  // of 1 KiB, which stays below the backlog limit
constexpr Seconds kRest(3);
constexpr double kNothingLeft = 2 * kMiB;
constexpr double kInProportion = 1.5;

Connection& connect_bystander(Clients& clients) {
  return clients.connect(bystander_session(line_wire()));
}

void round_trip(Clients& clients, Connection& connection, std::string_view commands = {}) {
  connection.send(commands);
  connection.ping();
  clients.await_answers();
}

// Shares the first word of the streams' topics but matches none. One in ten has a wildcard.
std::string unmatched_pattern(std::size_t number) {
  if (number % 20 == 0) return fmt::format("bench.*.x{}", number);
  return fmt::format("bench.g{}.x{}{}", number / 1000, number, number % 10 == 0 ? ".#" : "");
}

std::string subscribe(std::size_t number) {
  return fmt::format("SUBSCRIBE {}\n", unmatched_pattern(number));
}

std::string subscribe_and_unsubscribe(std::size_t number) {
  return fmt::format("SUBSCRIBE {0}\nUNSUBSCRIBE {0}\n", unmatched_pattern(number));
}

std::string commands_for(std::size_t first, std::size_t end, std::string (*command)(std::size_t)) {
  std::string commands;
  for (std::size_t number = first; number < end; ++number) commands += command(number);
  return commands;
}

// Runs a command for each number, on new connections, each within the limit on subscriptions.
void run_for_each(Clients& clients, std::size_t first, std::size_t end,
                  std::string (*command)(std::size_t)) {
  for (std::size_t next = first; next < end; next += kCommandsAtOnce) {
    if ((next - first) % kSubscriptionsPerConnection == 0) connect_bystander(clients);
    round_trip(clients, clients.connections().back(),
               commands_for(next, next + kCommandsAtOnce, command));
  }
}

// Runs `work`, while a second thread calls `step` with a millisecond's pause between calls.
void with_background(const std::function<void()>& step, const std::function<void()>& work) {
  std::packaged_task<void(std::stop_token)> task([&step](const std::stop_token& stop) {
    do {
      step();
      std::this_thread::sleep_for(milliseconds(1));
    } while (!stop.stop_requested());
  });
  std::future<void> outcome = task.get_future();
  {
    const std::jthread thread(std::move(task));
    work();
  }
  outcome.get();
}

// Two streams through one broker: one that any route cache serves, and one that strains it.
class Streams {
 public:
  explicit Streams(const Trial& trial) : trial_(trial) {}

  [[nodiscard]] const Broker& broker() const { return broker_; }

  // Appends the share of its first rate that each stream has now.
  void measure_shares(std::vector<double>& values) {
    values.push_back(single_alone_ / time(single_));
    values.push_back(scattered_alone_ / time(scattered_));
  }

 private:
  double time(Rig& rig) { return trial_.flood(broker_, rig).elapsed; }

  const Trial& trial_;
  Broker broker_ = trial_.start();
  Rig single_ = trial_.connect(broker_, one_topic({}));
  Rig scattered_ = trial_.connect(broker_, scattered_topics());
  double single_alone_ = time(single_);
  double scattered_alone_ = time(scattered_);
};

void add_share_figures(Row& row, const std::string& condition, double least) {
  row.figures.push_back({condition + ": rate kept, one topic", kShare, absolute(least)});
  row.figures.push_back({condition + ": rate kept, 10,000 topics", kShare, absolute(least)});
}

Row growth_row(std::string name, Sample (*measure)(const Trial&), std::string method) {
  return {.name = std::move(name),
          .group = "growth",
          .method = std::move(method),
          .measure = measure,
          .participants = Participants::kHollerAlone};
}

Sample measure_subscriptions(const Trial& trial) {
  Streams streams(trial);
  const Process& process = streams.broker().process();
  Clients holders(streams.broker().port());
  Sample sample;
  std::size_t held = 0;
  double bytes = 0;
  for (const Size& size : kMany) {
    const double before = process.resident_bytes();
    run_for_each(holders, std::exchange(held, size.count), size.count, subscribe);
    bytes += process.resident_bytes() - before;
    streams.measure_shares(sample.values);
    sample.values.push_back(bytes / static_cast<double>(held));
  }
  return sample;
}

Row subscriptions_row() {
  Row row = growth_row("subscriptions", measure_subscriptions,
                       "The streams of `128b` and `topics`, before and after other connections add "
                       "subscriptions that match neither. A tenth have `*` or `#`. Memory is the "
                       "growth of the resident set while they are added.");
  for (const Size& size : kMany) {
    const std::string condition = fmt::format("{} subscriptions", size.text);
    add_share_figures(row, condition, 0.7);
    row.figures.push_back({condition + ": resident each", kBytes, absolute(300)});
  }
  return row;
}

Sample measure_churn(const Trial& trial) {
  Streams streams(trial);
  Clients clients(streams.broker().port());
  Connection& churner = connect_bystander(clients);
  Sample sample;
  for (const Size& rate : kChurnRates) {
    const auto start = Clock::now();
    std::size_t done = 0;
    const auto catch_up = [&] {
      const auto due =
          static_cast<std::size_t>(seconds_since(start) * static_cast<double>(rate.count));
      churner.send(commands_for(std::exchange(done, due), due, subscribe_and_unsubscribe));
      clients.poll({});
    };
    with_background(catch_up, [&] { streams.measure_shares(sample.values); });

    // A stream that kept its rate because the churn was put off has not kept it.
    const auto end = Clock::now();
    round_trip(clients, churner);
    if (seconds_since(end) > 0.1) throw std::runtime_error("the broker fell behind the churn");
  }
  return sample;
}

Row churn_row() {
  Row row = growth_row("churn", measure_churn,
                       "The streams of `128b` and `topics`, alone and then while another "
                       "connection subscribes to and unsubscribes from new patterns that match "
                       "neither, sending what is due every millisecond.");
  for (const Size& rate : kChurnRates) {
    add_share_figures(row, fmt::format("{} subscribes and unsubscribes a second", rate.text), 0.8);
  }
  return row;
}

struct WaveTimes {
  double joining;
  double leaving;
};

WaveTimes run_wave(const Broker& broker, std::size_t count) {
  Clients clients(broker.port());
  const auto start = Clock::now();
  for (std::size_t number = 0; number < count; ++number) {
    Connection& connection = connect_bystander(clients);
    connection.send("SUBSCRIBE wave\n" + subscribe(number));
    connection.ping();
  }
  clients.await_answers();
  const double joining = seconds_since(start);
  for (Connection& connection : clients.connections()) connection.leave();
  clients.await_answers();
  return {joining, seconds_since(start) - joining};
}

Sample measure_waves(const Trial& trial) {
  const WaveTimes few = run_wave(trial.start(), kWaves.front().count);
  const WaveTimes many = run_wave(trial.start(), kWaves.back().count);
  const double times =
      static_cast<double>(kWaves.back().count) / static_cast<double>(kWaves.front().count);
  return {{few.joining, many.joining, many.joining / few.joining / times, few.leaving, many.leaving,
           many.leaving / few.leaving / times}};
}

Row waves_row() {
  Row row = growth_row("waves", measure_waves,
                       "Clients connect without waiting for each other, and subscribe to a shared "
                       "topic and one of their own, until all are answered. Then all half-close, "
                       "until the broker has closed them. The generator's time is included.");
  for (const std::string_view verb : {"connect", "leave"}) {
    for (const Size& size : kWaves) {
      row.figures.push_back({fmt::format("{} clients {}", size.text, verb), kMilliseconds});
    }
    row.figures.push_back({fmt::format("time for each to {}, large wave against small", verb),
                           kFactor, absolute(kInProportion)});
  }
  return row;
}

// A broker whose memory is watched, with the connections that stay open to it.
struct Watched {
  explicit Watched(const Trial& trial) : broker(trial.start()) {}

  Broker broker;
  double fresh = broker.process().resident_bytes();
  Clients bystanders{broker.port()};
  std::optional<Rig> rig;
};

// The brokers rest side by side, so the wait is paid once.
Sample measure_memory(const Trial& trial) {
  std::list<Watched> all;
  const MakeDialect dialect = trial.contestant->dialect;
  for (const Size& size : kMany) {
    Watched& watched = all.emplace_back(trial);
    watched.rig.emplace(watched.broker.port(), dialect, fresh_topics(size.count));
    watched.rig->deliver(size.count);
    run_for_each(watched.bystanders, 0, size.count, subscribe_and_unsubscribe);
  }
  for (const Size& size : kStalled) {
    Watched& watched = all.emplace_back(trial);
    watched.rig.emplace(watched.broker.port(), dialect,
                        one_topic({.subscribers = size.count, .payload = kKiB}));
    watched.rig->burst(kBurstMessages);
  }
  for (const Size& size : kWaves) run_wave(all.emplace_back(trial).broker, size.count);

  std::this_thread::sleep_for(kRest);
  Sample sample;
  for (Watched& watched : all) {
    sample.values.push_back(watched.broker.process().peak_resident_bytes() - watched.fresh);
    sample.values.push_back(watched.broker.process().resident_bytes() - watched.fresh);
    if (watched.rig) watched.rig->audit();
  }
  return sample;
}

Row memory_row() {
  Row row = growth_row("memory", measure_memory,
                       "Resident memory above that of the fresh broker, at its peak and after at "
                       "least 3 s of rest. Topics: one message to each, then as many patterns "
                       "subscribed and unsubscribed. Burst: 12 MiB published before any subscriber "
                       "reads. In both the connections stay open. Wave: as in `waves`.");
  const auto add = [&row](const std::string& event) {
    row.figures.push_back({event + ": peak", kKibibytes});
    row.figures.push_back({event + ": left", kKibibytes, absolute(kNothingLeft)});
  };
  for (const Size& size : kMany) add(fmt::format("{} topics used once", size.text));
  for (const Size& size : kStalled) add(fmt::format("a burst to {}", size.text));
  for (const Size& size : kWaves) add(fmt::format("a wave of {} clients", size.text));
  return row;
}

Sample measure_fairness(const Trial& trial) {
  Sample sample;
  for (const std::size_t subscribers : kFlooded) {
    const Broker broker = trial.start();
    Rig rig = trial.connect(broker, one_topic({.subscribers = subscribers, .in_flight = 2 * kMiB}));
    Clients clients(broker.port());
    Connection& pinger = connect_bystander(clients);
    round_trip(clients, pinger);
    std::vector<double> times;
    const auto time_ping = [&] {
      const auto start = Clock::now();
      round_trip(clients, pinger);
      times.push_back(seconds_since(start));
    };
    with_background(time_ping, [&] { rig.flood(trial.duration, rig.workload().window); });
    rig.audit();
    sample.values.push_back(quantile(std::move(times), 0.99));
  }
  return sample;
}

Row fairness_row() {
  Row row = growth_row("fairness", measure_fairness,
                       "One publisher floods 128 B messages with 2 MiB in flight. A second thread "
                       "of the generator sends `PING` a millisecond after each `PONG`.");
  for (const std::size_t subscribers : kFlooded) {
    row.figures.push_back({fmt::format("PING during a flood of 1 to {}, p99", subscribers),
                           kMilliseconds, absolute(0.010)});
  }
  return row;
}

}  // namespace

std::vector<Row> growth_rows() {
  return {subscriptions_row(), churn_row(),  waves_row(),
          presence_row(),      memory_row(), fairness_row()};
}

}  // namespace holler::bench
