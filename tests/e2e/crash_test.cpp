// Kills a busy broker again and again. HOLLER_CRASH_ROUNDS says how often, and HOLLER_CRASH_SEED
// chooses the moments.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/e2e/worker.h"
#include "tests/support/amqp_client.h"
#include "tests/support/scratch_directory.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

constexpr std::size_t kInFlight = 100;

std::size_t setting(const char* name, std::size_t otherwise) {
  const char* value = ::secure_getenv(name);
  return value != nullptr ? std::stoul(value) : otherwise;
}

// All of a message follows from its number.
bool is_kept(std::size_t number) { return number % 3 == 0; }
std::string topic_of(std::size_t number) { return is_kept(number) ? "work.kept" : "work.plain"; }
std::string payload_of(std::size_t number) {
  return repeated(std::to_string(number) + ",", number % 499 == 0 ? 4000 : 1 + (number % 30));
}

std::string publish_line(std::size_t number) {
  const std::array<std::string, 4> options{";priority=5", ";delay=20ms",
                                           ";key=" + std::to_string(number % 1009),
                                           ";id=" + std::to_string(number)};
  return "PUBLISH;h.n=" + std::to_string(number) +
         (number % 16 < 4 ? options.at(number % 16) : "") + " " + topic_of(number) + " " +
         payload_of(number) + "\n";
}

// What the clients know of each message, from all rounds.
class Ledger {
 public:
  struct Fate {
    bool confirmed = false;
    bool delivered = false;
    bool ack_sent = false;  // For its last delivery.
    bool ack_answered = false;
    bool replayed = false;
  };

  std::size_t issue() {
    const std::scoped_lock lock(mutex_);
    fates_.emplace_back();
    return fates_.size() - 1;
  }

  void note(std::size_t number, bool Fate::* event) {
    const std::scoped_lock lock(mutex_);
    fates_.at(number).*event = true;
  }

  // Checks a job or a kept message, and returns its number.
  std::size_t receive(const Job& job) {
    const std::size_t number = std::stoul(job.attributes.at("h.n"));
    const std::scoped_lock lock(mutex_);
    if (job.topic != topic_of(number) || job.payload != payload_of(number)) ++altered;
    if (!job.id.empty()) {
      Fate& fate = fates_.at(number);
      if (fate.ack_answered) ++undone;
      fate.delivered = true;
      fate.ack_sent = false;
    }
    return number;
  }

  std::ptrdiff_t count(const std::function<bool(std::size_t, const Fate&)>& wanted) {
    const std::scoped_lock lock(mutex_);
    std::size_t number = 0;
    return std::ranges::count_if(fates_, [&](const Fate& fate) { return wanted(number++, fate); });
  }

  std::atomic<std::size_t> answers = 0;
  std::atomic<std::size_t> altered = 0;
  std::atomic<std::size_t> undone = 0;

 private:
  std::mutex mutex_;
  std::vector<Fate> fates_;
};

using Fate = Ledger::Fate;

void expect_ok(const std::string& line) {
  if (code(line) != "+OK") throw std::logic_error("the broker said " + line);
}

[[noreturn]] void publish(LineClient& client, Ledger& ledger) {
  for (std::deque<std::size_t> unanswered;;) {
    std::string lines;
    while (unanswered.size() < kInFlight) {
      lines += publish_line(unanswered.emplace_back(ledger.issue()));
    }
    client.send(lines);
    for (; unanswered.size() > kInFlight / 2; unanswered.pop_front()) {
      expect_ok(client.read_line());
      ledger.note(unanswered.front(), &Fate::confirmed);
      ++ledger.answers;
    }
  }
}

// A persistent message, with its number as the header `n`. Half of what is not kept goes through an
// exchange, whose binding must survive as well.
std::string amqp_message(std::size_t number) {
  std::string headers;
  amqp::Writer table(headers);
  const std::string text = std::to_string(number);
  table.fields(std::string_view("n"), std::uint8_t{'S'}, amqp::long_string(text));
  const std::string topic = topic_of(number);
  return AmqpClient::message(
      {.exchange = number % 3 == 1 ? "jobs" : "amq.topic", .routing_key = topic, .mandatory = true},
      payload_of(number), {.headers = headers, .delivery_mode = 2});
}

// A std::runtime_error is taken for the broker's death, so any other answer must be another error.
amqp::BasicAck read_confirm(AmqpClient& publisher) {
  const amqp::Frame frame = publisher.read_frame();
  amqp::BasicAck ack;
  if (frame.method() != amqp::BasicAck::kId ||
      !amqp::decode(frame.payload.substr(sizeof(amqp::MethodId)), ack)) {
    throw std::logic_error("the broker sent something other than a confirm");
  }
  return ack;
}

[[noreturn]] void publish_by_amqp(AmqpClient& publisher, Ledger& ledger) {
  std::uint64_t last_tag = 0;
  for (std::map<std::uint64_t, std::size_t> unconfirmed;;) {
    while (unconfirmed.size() < kInFlight) {
      const std::size_t number = ledger.issue();
      unconfirmed[++last_tag] = number;
      publisher.socket().send(amqp_message(number));
    }
    const amqp::BasicAck ack = read_confirm(publisher);
    const auto last = unconfirmed.find(ack.delivery_tag);
    if (last == unconfirmed.end()) throw std::logic_error("a confirm came that was not due");
    const auto end = std::next(last);
    for (auto at = ack.multiple ? unconfirmed.begin() : last; at != end;
         at = unconfirmed.erase(at)) {
      ledger.note(at->second, &Fate::confirmed);
      ++ledger.answers;
    }
  }
}

// Gives some jobs back the first time, and acknowledges all others.
[[noreturn]] void consume(LineClient& client, Ledger& ledger) {
  constexpr std::size_t kNoAck = SIZE_MAX;
  client.send("CONSUME;prefetch=" + std::to_string(kInFlight) + " work\n");
  for (std::deque<std::size_t> unanswered{kNoAck};;) {
    const std::string line = client.read_line();
    if (!line.starts_with("JOB;")) {
      expect_ok(line);
      if (unanswered.at(0) != kNoAck) ledger.note(unanswered.front(), &Fate::ack_answered);
      unanswered.pop_front();
      ++ledger.answers;
      continue;
    }
    const Job job(line);
    const std::size_t number = ledger.receive(job);
    const bool ack = number % 11 != 0 || job.attributes.at("attempt") != "1";
    if (ack) ledger.note(number, &Fate::ack_sent);
    unanswered.push_back(ack ? number : kNoAck);
    client.send((ack ? "ACK " : "NACK ") + job.id + "\n");
  }
}

using Role = std::function<void(LineClient&, Ledger&)>;

// Runs a client for each role until `time_to_kill` holds, and kills the broker under them.
void run_round(Broker& broker, Ledger& ledger, const std::vector<Role>& roles,
               const std::function<bool()>& time_to_kill) {
  std::atomic<bool> killed = false;
  std::vector<std::future<void>> clients;
  clients.reserve(roles.size());
  for (const Role& role : roles) {
    clients.push_back(std::async(std::launch::async, [&, worker = Worker(broker)]() mutable {
      try {
        role(worker.client(), ledger);
      } catch (const std::runtime_error&) {
        if (!killed) throw;
      }
    }));
  }
  EXPECT_TRUE(wait_until(std::cref(time_to_kill), 3 * kWaitTimeout));
  killed = true;
  broker.stop(SIGKILL);
  for (auto& client : clients) client.get();
}

void replay_history(const Broker& broker, Ledger& ledger) {
  Worker(broker).must("PUBLISH work.kept end");
  auto reader = script(broker);
  reader.run("SUBSCRIBE;after=0 work.kept");
  for (std::uint64_t previous = 0;;) {
    const Job message(reader.read_line());
    const std::uint64_t seq = std::stoull(message.attributes.at("seq"));
    // It counts up by one, or jumps by the milliseconds of a restart.
    ASSERT_TRUE(seq == previous + 1 || seq > previous + 1000) << previous << " then " << seq;
    previous = seq;
    if (message.payload == "end") return;
    ledger.note(ledger.receive(message), &Fate::replayed);
  }
}

// `publisher` makes the role of one, for a broker that has just started.
void crash_and_audit(const std::function<Role(const Broker&, bool is_new)>& publisher) {
  const std::size_t rounds = setting("HOLLER_CRASH_ROUNDS", 5);
  std::mt19937_64 random(setting("HOLLER_CRASH_SEED", 1));
  const ScratchDirectory data;
  const Lines flags = {"--data", data.path(), "--amqp-port", "0"};
  Ledger ledger;
  for (std::size_t round = 0; round < rounds && !testing::Test::HasFailure(); ++round) {
    Broker broker(flags);
    if (round == 0) {
      Worker(broker).must(
          "QUEUE;attempts=1000000;backoff=0s work work.*\nKEEP;count=1000000000 work.kept");
    }
    const std::size_t goal = ledger.answers + (random() % 6000);
    run_round(broker, ledger,
              {publisher(broker, round == 0), publisher(broker, round == 0), consume, consume},
              [&] { return ledger.answers >= goal; });
  }
  {
    Broker broker(flags);
    Worker monitor(broker);
    run_round(broker, ledger, {consume}, [&] { return monitor.counts("work") == kEmpty; });
  }
  const Broker broker(flags);
  EXPECT_EQ(Worker(broker).counts("work"), kEmpty);
  replay_history(broker, ledger);

  const auto confirmed = ledger.count([](auto, const Fate& fate) { return fate.confirmed; });
  const auto acked = ledger.count([](auto, const Fate& fate) { return fate.ack_answered; });
  // A job may be gone without an answer to its ACK, but not without an ACK.
  const auto missing = ledger.count(
      [](auto, const Fate& fate) { return (fate.confirmed || fate.delivered) && !fate.ack_sent; });
  const auto half_stored = ledger.count([](std::size_t number, const Fate& fate) {
    return is_kept(number) && fate.delivered != fate.replayed;
  });
  std::cout << rounds << " kills, " << confirmed << " confirmed, " << acked
            << " ACKs answered: " << missing << " missing, " << ledger.altered << " altered, "
            << ledger.undone << " undone, " << half_stored
            << " in only one of the queue and history\n";
  EXPECT_GT(confirmed, 0);
  EXPECT_GT(acked, 0);
  EXPECT_EQ(missing, 0);
  EXPECT_EQ(ledger.altered, 0);
  EXPECT_EQ(ledger.undone, 0);
  EXPECT_EQ(half_stored, 0);
}

TEST(Crash, NoConfirmedMessageIsLostOrAlteredAndNoAnsweredAckIsUndone) {
  crash_and_audit([](const Broker&, bool) { return publish; });
}

TEST(Crash, NoMessageConfirmedThroughAmqpIsLostOrAltered) {
  crash_and_audit([](const Broker& broker, bool is_new) {
    const auto publisher = std::make_shared<AmqpClient>(broker);
    publisher->ask<amqp::ConfirmSelectOk>(amqp::ConfirmSelect{});
    if (is_new) {
      publisher->ask<amqp::ExchangeDeclareOk>(
          amqp::ExchangeDeclare{.exchange = "jobs", .type = "direct", .durable = true});
      publisher->ask<amqp::QueueBindOk>(
          amqp::QueueBind{.queue = "work", .exchange = "jobs", .routing_key = "work.plain"});
    }
    return [publisher](LineClient&, Ledger& ledger) { publish_by_amqp(*publisher, ledger); };
  });
}

}  // namespace
}  // namespace holler::test
