#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "tests/bench/cluster_servers.h"
#include "tests/bench/row.h"

namespace holler::bench {
namespace {

// Checkpoints and slow syncs come seldom, so these rows run longer than the others.
constexpr double kLonger = 5;

// A producer, and perhaps a worker, on a connection each.
class Crew {
 public:
  Crew(const Trial& trial, const Broker& broker)
      : Crew(trial, broker, trial.contestant->producer) {}
  Crew(const Trial& trial, const Broker& broker, MakeQueueSession* producer)
      : contestant_(*trial.contestant), clients_(broker.port()) {
    struct statfs disk{};
    checked(::statfs(broker.directory().c_str(), &disk), "statfs");
    if (disk.f_type == TMPFS_MAGIC) {
      throw std::runtime_error(fmt::format("{} is in memory; set TMPDIR to a directory on a disk",
                                           broker.directory().string()));
    }
    producer_ = join(producer);
    ask_stored();
  }

  [[nodiscard]] std::uint64_t finished() const {
    return (worker_.session ? worker_ : producer_).session->confirmed();
  }

  void add_worker() { worker_ = join(contestant_.worker); }

  // Publishes for as long as `wanted`, given the number sent so far, asks for more. Returns once
  // every job is finished.
  void produce(const std::function<std::uint64_t(std::uint64_t)>& wanted) {
    while (const std::uint64_t more = wanted(sent_)) {
      const std::uint64_t room = kJobsInFlight - (sent_ - producer_.session->confirmed());
      sent_ += producer_.connection->publish(std::min(room, more));
      clients_.wait();
    }
    while (producer_.session->confirmed() < sent_ || finished() < sent_) clients_.wait();
  }

  void produce_for(Seconds duration) {
    produce([duration, start = Clock::now()](std::uint64_t) {
      return Clock::now() - start < duration ? kJobsInFlight : 0;
    });
  }

  void await_job() {
    while (worker_.session->delivered() == 0) clients_.wait();
  }

  // The second round trip covers the acknowledgements of jobs that came during the first.
  void stop_worker() {
    worker_.connection->send("CANCEL bench\n");
    for (int round = 0; round < 2; ++round) {
      worker_.connection->ping();
      clients_.await_answers();
    }
  }

  void purge() {
    producer_.connection->send("PURGE bench\n");
    // Millions of jobs take longer than a broker may otherwise stay silent.
    clients_.poll(std::chrono::minutes(5));
    expect("were left by the purge", ask_stored(), 0);
  }

  // `earlier` jobs were stored before this crew came.
  void audit(std::uint64_t earlier = 0) {
    const std::uint64_t stored = ask_stored();
    expect("were confirmed", producer_.session->confirmed(), sent_);
    std::uint64_t gone = 0;
    if (worker_.session) {
      expect("were acknowledged", finished(), worker_.session->delivered());
      if (!producer_.session->keeps_finished_jobs()) gone = finished();
      if (earlier == 0) expect("were delivered", worker_.session->delivered(), sent_);
    }
    expect("are stored", stored, earlier + sent_ - gone);
  }

 private:
  struct Member {
    const QueueSession* session = nullptr;
    Connection* connection = nullptr;
  };

  static void expect(std::string_view what, std::uint64_t count, std::uint64_t due) {
    if (count != due) throw std::runtime_error(fmt::format("{} jobs {}, not {}", count, what, due));
  }

  Member join(MakeQueueSession* make) {
    std::unique_ptr<QueueSession> session = make(feed_);
    Member member{session.get()};
    member.connection = &clients_.connect(std::move(session));
    member.connection->send({});
    return member;
  }

  std::uint64_t ask_stored() {
    producer_.connection->ping();
    clients_.await_answers();
    return producer_.session->stored();
  }

  const Contestant& contestant_;
  Feed feed_ = one_topic({}).feeds.front();
  Clients clients_;
  Member producer_;
  Member worker_;
  std::uint64_t sent_ = 0;
};

Cost time_jobs(const Trial& trial, const Broker& broker, Crew& crew) {
  crew.produce_for(trial.duration);
  const Meter meter(broker, [&crew] { return crew.finished(); });
  crew.produce_for(kLonger * trial.duration);
  const Cost cost = meter.per_delivery();
  crew.audit();
  return cost;
}

Sample measure_confirmed(const Trial& trial) {
  const Broker broker = trial.start({.durable = true});
  Crew crew(trial, broker);
  const Cost cost = time_jobs(trial, broker, crew);
  return {{1 / cost.elapsed, 1 / cost.elapsed}, cost};
}

// `confirmed` against Redis, with another kind of publish for Holler.
Row confirmed_variant(std::string name, std::string method, std::string label, double target,
                      MakeQueueSession* for_holler) {
  const auto measure = [for_holler](const Trial& trial) -> Sample {
    const Broker broker = trial.start({.durable = true});
    Crew crew(
        trial, broker,
        trial.contestant->producer == holler_producer ? for_holler : trial.contestant->producer);
    const Cost cost = time_jobs(trial, broker, crew);
    return {{1 / cost.elapsed}, cost};
  };
  return {.name = std::move(name),
          .group = "durable",
          .method = std::move(method),
          .figures = {{std::move(label), kPerSecond, times_peer("redis", target)}},
          .measure = measure,
          .participants = Participants::kWorkers};
}

Sample measure_postgres(const Trial& trial) {
  std::optional<Postgres> database;
  Tuning tuning{.durable = true};
  if (trial.contestant->role == Role::kHoller) {
    tuning.holler_flags = {"--store", database.emplace(trial).url()};
  }
  const Broker broker = trial.start(tuning);
  Crew crew(trial, broker);
  return {{1 / time_jobs(trial, broker, crew).elapsed}};
}

Sample measure_trip(const Trial& trial) {
  const Broker broker = trial.start({.durable = true});
  Crew crew(trial, broker);
  crew.add_worker();
  const Cost cost = time_jobs(trial, broker, crew);
  return {{1 / cost.elapsed}, cost};
}

Sample measure_amqp_confirmed(const Trial& trial) {
  const Broker broker = trial.start({.durable = true, .amqp = true});
  Crew crew(trial, broker, amqp_producer);
  const Cost cost = time_jobs(trial, broker, crew);
  return {{1 / cost.elapsed}, cost};
}

Sample measure_amqp_transient(const Trial& trial) {
  constexpr std::uint64_t kWindow = 4000;
  const Broker broker = trial.start({.amqp = true});
  const Feed feed = one_topic({}).feeds.front();
  Clients clients(broker.port());
  const auto ask = [&clients](Connection& connection) -> Connection& {
    connection.ping();
    clients.await_answers();
    return connection;
  };
  Connection& producer = ask(clients.connect(amqp_transient_producer(feed)));
  Connection& consumer = ask(clients.connect(amqp_consumer(feed)));

  std::uint64_t sent = 0;
  const auto flood = [&](Seconds duration) {
    for (const auto start = Clock::now(); Clock::now() - start < duration; clients.wait()) {
      const std::uint64_t room = kWindow - (sent - clients.delivered());
      if (room >= kWindow / 4) sent += producer.publish(room);
    }
    while (clients.delivered() < sent) clients.wait();
  };
  flood(trial.duration);
  const Meter meter(broker, [&clients] { return clients.delivered(); });
  flood(kLonger * trial.duration);
  const Cost cost = meter.per_delivery();
  ask(consumer);
  if (clients.delivered() != sent) throw std::runtime_error("more came than was published");
  return {{1 / cost.elapsed}, cost};
}

double bytes_on_disk(const Broker& broker) {
  std::uintmax_t total = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(broker.directory())) {
    if (entry.is_regular_file()) total += entry.file_size();
  }
  return static_cast<double>(total);
}

// Space comes back in the background, and the broker is busy until it has.
void await_rest(const Broker& broker) {
  constexpr Seconds kSpell(2);
  constexpr double kIdleShare = 0.005;
  double before = 0;
  do {
    before = broker.process().cpu_seconds();
    std::this_thread::sleep_for(kSpell);
  } while (broker.process().cpu_seconds() - before > kIdleShare * kSpell.count());
}

Sample measure_backlog(const Trial& trial, std::uint64_t jobs) {
  Broker broker = trial.start({.durable = true});
  {
    Crew crew(trial, broker);
    crew.produce([jobs](std::uint64_t sent) { return jobs - sent; });
    crew.audit();
  }
  const double filling = broker.process().peak_resident_bytes();
  const double full = bytes_on_disk(broker);

  broker.kill();
  const auto start = Clock::now();
  broker.start();
  Crew crew(trial, broker);
  crew.add_worker();
  crew.await_job();
  const double first_job = seconds_since(start);
  crew.stop_worker();
  crew.audit(jobs);

  crew.purge();
  await_rest(broker);
  return {
      {filling, broker.process().peak_resident_bytes(), first_job, full, bytes_on_disk(broker)}};
}

Row backlog_row(const std::string& name, std::uint64_t millions) {
  const auto label = [millions](std::string_view what) {
    return fmt::format("{} million waiting jobs: {}", millions, what);
  };
  const Target memory = absolute(150 * kMiB);
  return {
      .name = name,
      .group = "durable",
      .method =
          "One run. A queue is filled as in `confirmed`. The broker is killed and started "
          "again, with the page cache still warm, and a worker takes the first jobs. Then "
          "the rest are counted and purged, and the broker is left until it is idle.",
      .figures = {{label("peak memory while filling"), kMebibytes, memory},
                  {label("peak memory from restart to purge"), kMebibytes, memory},
                  {label("from start to the first job"), kMilliseconds, absolute(2)},
                  {label("on disk"), kMebibytes},
                  {label("on disk after the purge"), kMebibytes}},
      .measure =
          [millions](const Trial& trial) { return measure_backlog(trial, millions * 1'000'000); },
      .participants = Participants::kHollerAlone,
      .most_runs = 1,
      .only_by_name = millions > 1};
}

}  // namespace

std::vector<Row> durable_rows() {
  return {
      {.name = "confirmed",
       .group = "durable",
       .method = "One connection keeps 1,000 publishes of 128 B unconfirmed, and a confirm means "
                 "synced. After a warm-up as long as another row's flood, it is timed for five "
                 "times that. Then the broker must hold as many as it confirmed. Holler: a "
                 "`QUEUE`, and `+OK` for each `PUBLISH`. Redis: `XADD` with `appendfsync always` "
                 "and no rewriting of its log.",
       .figures = {{"synced publishes, against Redis", kPerSecond, times_peer("redis", 4)},
                   {"synced publishes, against RabbitMQ", kPerSecond, times_peer("rabbitmq", 8)}},
       .measure = measure_confirmed,
       .participants = Participants::kProducers},
      confirmed_variant("keyed",
                        "As `confirmed`, but Holler's publishes have consecutive numbers as their "
                        "`id`, and all have one `key`.",
                        "synced publishes with an id and a key", 1.2, holler_keyed_producer),
      confirmed_variant(
          "history",
          "As `confirmed`, but Holler has a `KEEP` rule that keeps them all, and no queue.",
          "synced publishes into history", 3, holler_history_producer),
      {.name = "trip",
       .group = "durable",
       .method = "As `confirmed`, while a worker on a second connection takes up to 1,000 jobs at "
                 "a time, checks their bytes and order, and acknowledges them. A job counts once "
                 "its acknowledgement is confirmed. Holler: `CONSUME`, and an `ACK` for each job. "
                 "Redis: one `XACK` for each `XREADGROUP`, sent together with the next; it is not "
                 "asked to delete finished jobs, as Holler does.",
       .figures = {{"publish, consume and acknowledge, synced", kPerSecond,
                    times_peer("redis", 1.5)}},
       .measure = measure_trip,
       .participants = Participants::kWorkers},
      {.name = "amqp-transient",
       .group = "amqp",
       .method = "One connection publishes transient messages of 128 B through the default "
                 "exchange to a queue that is not durable, with up to 4,000 on their way. Another "
                 "consumes them without acknowledgements, and checks their bytes and order. Timed "
                 "as `confirmed`. Both brokers get the same bytes from the generator's own AMQP "
                 "client, since librabbitmq makes a system call for each message.",
       .figures = {{"AMQP, transient, publisher to consumer", kPerSecond,
                    times_peer("rabbitmq", 8)}},
       .measure = measure_amqp_transient,
       .participants = Participants::kAmqp},
      {.name = "amqp-confirmed",
       .group = "amqp",
       .method = "`confirmed` with that client for both brokers: persistent messages, publisher "
                 "confirms, and a queue declared durable and of the type `quorum`.",
       .figures = {{"AMQP, persistent and confirmed", kPerSecond, times_peer("rabbitmq", 5)}},
       .measure = measure_amqp_confirmed,
       .participants = Participants::kAmqp},
      {.name = "postgres",
       .group = "cluster",
       .method = "`confirmed`, unpinned, with `--store`. PostgreSQL is on a local socket and has "
                 "its default settings, so a commit is synced.",
       .figures = {{"confirmed publishes into PostgreSQL", kPerSecond, times_peer("rabbitmq", 1)}},
       .measure = measure_postgres,
       .participants = Participants::kHollerAndOnePeer,
       .pinned = false},
      backlog_row("backlog", 1),
      backlog_row("backlog-10m", 10)};
}

}  // namespace holler::bench
