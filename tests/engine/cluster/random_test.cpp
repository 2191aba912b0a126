// Seeded mixes of commands, with brokers that run and read in any order, lose packets, are cut off
// and are replaced. HOLLER_CLUSTER_SEEDS=1000 runs more.

#include <cstdlib>
#include <random>

#include "tests/engine/cluster/cluster_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;

int seed_count() {
  const char* count = ::secure_getenv("HOLLER_CLUSTER_SEEDS");
  return count != nullptr ? std::stoi(count) : 8;
}

class RandomCluster : public ClusterFixture {
 public:
  explicit RandomCluster(int seed)
      : random_(static_cast<unsigned>(seed)), has_faults_(seed % 2 == 0) {
    if (seed % 4 >= 2) enter_namespace();
  }

  // All brokers must end up with the same queues, exchanges and routes.
  void mix_declarations() {
    for (int step = 0; step < 400; ++step) {
      declare_something(any_client());
      stir();
    }
    calm_down();
    std::set<Strings> views;
    for (const ClientId client : one_client_on_each()) views.insert(view_from(client));
    expect_root_untouched();
    EXPECT_EQ(views.size(), 1U) << testing::PrintToString(views);
  }

  // Every queue must get each message that was confirmed and none that was refused.
  void mix_messages() {
    bind_to_fanout(kOnA, "q0");
    bind_to_fanout(kOnB, "q1");
    bind_to_fanout(kOnC, "q2", {.max_length = 3, .overflow = Overflow::kReject});
    for (int step = 0; step < 400; ++step) {
      const ClientId client = any_client();
      pick(3) == 0 ? publish(client) : consume_somehow(client);
      stir();
    }
    calm_down();
    for (const ClientId client : clients()) {
      leave(client);
      note_deliveries(client);
    }
    pass(200ms);
    for (const char* queue : {"q0", "q1", "q2"}) {
      const ClientId client = one_client_on_each().front();
      while (run(client, Get{.name = queue, .tag = 9, .no_ack = true}) == "ok" &&
             answer().count == 1) {
      }
      note_deliveries(client);
    }
    for (const auto& [command, batch] : published_) check(command, batch);
    EXPECT_THAT(ended, testing::IsEmpty());
    expect_root_untouched();
  }

  // Nothing is promised then, but that no broker fails. Returns how many warnings there were.
  std::size_t mix_with_damage() {
    tamper = [this](std::string& packet) {
      if (pick(10) == 0) packet[pick(packet.size())] = static_cast<char>(pick(256));
    };
    on_event = [](Node&, const Event&) {};
    for (int step = 0; step < 300; ++step) {
      declare_something(any_client());
      pick(2) == 0 ? publish(any_client()) : consume_somehow(any_client());
      run_a_little();
    }
    return warnings.size();
  }

 private:
  struct Batch {
    Strings payloads;
    Strings queues;
  };

  void TestBody() override {}

  // All clients use another namespace than the root, which has queues with the same names.
  void enter_namespace() {
    for (const char* queue : {"q0", "q1", "q2"}) bind_to_fanout(kOnA, queue);
    for (ClientId first = 0; first < 100 * kMaxBrokers; first += 100) {
      for (const ClientId offset : {1U, 50U, 51U, 52U}) entered[first + offset] = "team";
    }
  }

  void expect_root_untouched() {
    if (entered.empty()) return;
    const ClientId in_root = one_client_on_each().front() + 10;
    EXPECT_THAT(listing(in_root), testing::ElementsAre("q0 0/0/0 0", "q1 0/0/0 0", "q2 0/0/0 0"));
  }

  std::size_t pick(std::size_t count) { return random_() % count; }
  std::string any(const char* prefix) { return prefix + std::to_string(pick(3)); }

  std::vector<ClientId> one_client_on_each() const {
    std::vector<ClientId> all;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      if (nodes[index].engine && index != stopping_) all.push_back(100 * index + 50);
    }
    return all;
  }
  std::vector<ClientId> clients() const {
    std::vector<ClientId> all;
    for (const ClientId client : one_client_on_each()) {
      if (!nodes[client / 100].engine->status().knows_cluster) continue;
      all.insert(all.end(), {client + 1, client + 2});
    }
    return all;
  }
  ClientId any_client() {
    const std::vector<ClientId> all = clients();
    return all[pick(all.size())];
  }

  void declare_something(ClientId client) {
    const std::string queue = any("q");
    const std::string exchange = any("x");
    const std::vector<Given> choices{
        AmqpQueue{queue, {.auto_delete = pick(4) == 0}},
        AmqpQueue{queue, {.exclusive = true}},
        AmqpExchange{exchange, {.kind = ExchangeKind::kFanout, .auto_delete = pick(2) == 0}},
        AmqpExchange{exchange, {.kind = ExchangeKind::kFanout}},
        Bind{exchange, queue},
        Bind{exchange, queue},
        Bind{.source = "amq.topic", .destination = queue, .key = "t", .remove = pick(3) == 0},
        Bind{.source = exchange, .destination = queue, .remove = true},
        Bind{.source = exchange,
             .destination = any("x"),
             .to_exchange = true,
             .remove = pick(3) == 0},
        pick(2) == 0 ? Given(DeleteQueue{queue}) : Given(DeleteExchange{exchange}),
        pick(2) == 0 ? Given(Consume{queue, 1}) : Given(Cancel{queue, 1}),
        to(exchange, "", {"m"}),
    };
    commands_[submit(client, choices[pick(choices.size())])] = client;
  }

  Strings view_from(ClientId client) {
    Strings view;
    for (const char* exchange : {"amq.topic", "x0", "x1", "x2"}) {
      for (const char* queue : {"q0", "q1", "q2"}) view.push_back(run(client, Purge{queue}));
      const Strings before = listing(client);
      view.push_back(run(client, to(exchange, "t", {"probe"})));
      const Strings after = listing(client);
      for (std::size_t index = 0; index < after.size(); ++index) {
        view.push_back(after[index].substr(0, 2) +
                       (after[index] == before.at(index) ? "" : " got it"));
      }
    }
    return view;
  }

  void publish(ClientId client) {
    Batch batch{.queues = pick(2) == 0 ? Strings{"q0", "q1", "q2"} : Strings{any("q")}};
    for (std::size_t count = 1 + pick(4); count > 0; --count) {
      batch.payloads.push_back(std::to_string(client) + " " +
                               std::to_string(1'000'000 + ++message_count_));
    }
    const bool is_fanout = batch.queues.size() > 1;
    ToExchanges command = to(is_fanout ? "amq.fanout" : "", batch.queues[0], batch.payloads);
    command.is_transaction = pick(8) == 0;
    published_[submit(client, std::move(command))] = std::move(batch);
    commands_[last_command_id] = client;
  }

  void consume_somehow(ClientId client) {
    note_deliveries(client);
    const std::string queue = any("q");
    const auto tag = static_cast<core::Tag>(queue.back() - '0' + 1);
    std::vector<DeliveryId>& held = held_[client];
    const std::vector<Given> choices{
        Consume{.name = queue, .tag = tag, .prefetch = 1 + pick(3), .scope = 1},
        Cancel{queue, tag},
        Get{.name = queue, .tag = 9, .scope = 1, .no_ack = pick(2) == 0},
        CloseScope{1, sent(UINT64_MAX)},
    };
    if (held.empty() || pick(3) == 0) {
      commands_[submit(client, choices[pick(choices.size())])] = client;
    } else {
      const auto action = pick(4) == 0 ? Settle::Action::kRetry : Settle::Action::kAck;
      commands_[submit(client, Settle{std::exchange(held, {}), action, {}, pick(2) == 0})] = client;
    }
  }

  void note_deliveries(ClientId client) {
    for (const JobDelivery& job : std::exchange(deliveries[client], {})) {
      delivered_[job.queue].insert(job.message.payload);
      const bool is_marked =
          job.attempt > 1 || first_attempts_.emplace(job.queue, job.message.payload).second;
      EXPECT_TRUE(is_marked) << "an unmarked repeat of " << job.message.payload;
      if (!job.finished) held_[client].push_back(job.delivery);
    }
  }

  void check(std::uint64_t command, const Batch& batch) {
    const auto found = answers.find(command);
    if (found == answers.end()) return;  // Its broker was stopped.
    for (std::size_t index = 0; index < batch.payloads.size(); ++index) {
      const Refusal& refusal = found->second.refusal_of(index);
      if (refusal && refusal->text.ends_with("unknown")) {
        EXPECT_TRUE(has_faults_) << batch.payloads[index];
        continue;
      }
      for (const std::string& queue : batch.queues) {
        EXPECT_EQ(delivered_[queue].contains(batch.payloads[index]), !refusal)
            << batch.payloads[index] << " in " << queue << ": "
            << (refusal ? refusal->text : "confirmed");
      }
    }
  }

  void run_a_little() {
    for (std::size_t steps = pick(12); steps > 0; --steps) {
      Node& node = nodes[pick(nodes.size())];
      for (std::size_t count = pick(8); count > 0; --count)
        read_one(node, has_faults_ && pick(150) == 0);
      run_once(node);
    }
    now += Duration(pick(20));
  }

  void stir() {
    run_a_little();
    if (cut_off_ == kNone && stopping_ == kNone && pick(60) == 0) {
      has_faults_ ? cut_one_off() : replace_one();
    } else if (cut_off_ != kNone && pick(20) == 0) {
      reconnect(nodes[std::exchange(cut_off_, kNone)]);
    } else if (stopping_ != kNone && !nodes[stopping_].engine) {
      stopping_ = kNone;
    }
  }

  void cut_one_off() {
    cut_off_ = any_client() / 100;
    disconnect(nodes[cut_off_]);
    if (pick(2) == 0) now += 3s;
    if (published_.empty() && pick(2) == 0) declare_silent(nodes[cut_off_]);
  }

  // As a real one does, it lets its clients' commands finish, and then closes them.
  void replace_one() {
    const std::vector<ClientId> all = clients();
    if (all.size() < 6) return;
    const std::size_t index = any_client() / 100;
    pass(100ms);
    for (const ClientId client : all) {
      if (client / 100 != index) continue;
      if (!published_.empty()) note_deliveries(client);
      nodes[index].engine->submit({client, 0, Leave{true, sent(UINT64_MAX)}});
    }
    begin_to_stop(nodes[stopping_ = index]);
    start();
  }

  void calm_down() {
    if (cut_off_ != kNone) reconnect(nodes[cut_off_]);
    pass(6s);
    for (const auto& [command, client] : commands_) {
      EXPECT_TRUE(answers.contains(command)) << "command " << command << " of " << client;
    }
  }

  static constexpr std::size_t kNone = SIZE_MAX;
  static constexpr std::size_t kMaxBrokers = 50;

  std::mt19937 random_;
  const bool has_faults_;
  std::size_t cut_off_ = kNone;
  std::size_t stopping_ = kNone;
  int message_count_ = 0;
  std::map<std::uint64_t, ClientId> commands_;
  std::map<std::uint64_t, Batch> published_;
  std::map<ClientId, std::vector<DeliveryId>> held_;
  std::map<std::string, std::set<std::string>> delivered_;  // Payloads, by queue.
  std::set<std::pair<std::string, std::string>> first_attempts_;
};

TEST(ClusterAtRandom, AllBrokersAgreeOnWhatIsDeclared) {
  for (int seed = 1; seed <= seed_count() && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomCluster(seed).mix_declarations();
  }
}

TEST(ClusterAtRandom, WhatIsConfirmedIsInEveryQueueAndWhatIsRefusedInNone) {
  for (int seed = 1; seed <= seed_count() && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RandomCluster(seed).mix_messages();
  }
}

TEST(ClusterAtRandom, DamagedPacketsAreReportedAndBreakNoBroker) {
  std::size_t warnings = 0;
  for (int seed = 1; seed <= seed_count(); ++seed)
    warnings += RandomCluster(seed).mix_with_damage();
  EXPECT_GT(warnings, 0U);
}

}  // namespace
}  // namespace holler::engine
