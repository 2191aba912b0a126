// Clients join, leave, stall and flood at once, and every message is accounted for.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <future>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "tests/e2e/conversation.h"
#include "tests/e2e/traffic.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

constexpr unsigned kSeed = 4655;
constexpr std::size_t kPublishers = 3;
constexpr std::size_t kVisitors = 4;
constexpr int kVisits = 25;

// Each publisher has a topic, s.N, and numbers its messages from 0. A message's size and
// content follow from its number.
std::string message(std::size_t publisher, std::size_t number) {
  const std::size_t size = number % 16 == 0 ? number * 7919 % (64 * kKiB) : number % 200;
  return "s." + std::to_string(publisher) + " " + std::to_string(number) + " " +
         std::string(size, static_cast<char>('a' + (number % 26)));
}

struct Progress {
  std::atomic<std::size_t> begun = 0;     // No message from this number on has been sent.
  std::atomic<std::size_t> accepted = 0;  // Every message below this number has been confirmed.
  std::atomic<std::size_t> audited = 0;   // The subscriber that never leaves has read this many.
};
using Tally = std::array<Progress, kPublishers>;

void require(bool holds, const std::string& problem) {
  if (!holds) throw std::runtime_error(problem.substr(0, 120));
}

// One subscriber, which throws if it gets anything but an unbroken run of each publisher's
// messages, from when its subscription was answered to when it asked to leave.
class Audit {
 public:
  // Follows one publisher, or all.
  Audit(const Broker& broker, const Tally& tally, std::optional<std::size_t> only)
      : tally_(&tally),
        only_(only),
        pattern_(only ? "s." + std::to_string(*only) : "s.*"),
        client_(subscriber(broker, pattern_)) {
    for (std::size_t i = 0; i < kPublishers; ++i) due_from_.at(i) = tally.at(i).begun;
  }

  // Checks the next line if it is a message, and otherwise returns its code.
  std::optional<std::string> read() {
    const auto line = client_.read_line();
    if (!line.starts_with("MESSAGE s.")) return code(line);
    const std::size_t publisher = std::stoul(line.substr(10, 1));
    const std::size_t number = std::stoul(line.substr(12, 20));
    require(line == "MESSAGE " + message(publisher, number), "damaged: " + line);
    require(follows(publisher), "not subscribed to: " + line);
    auto& due = next_.at(publisher);
    require(due ? number == *due : number <= due_from_.at(publisher), "gap or repeat: " + line);
    due = number + 1;
    return std::nullopt;
  }

  std::string read_all() {
    for (;;) {
      if (const auto other = read()) return *other;
    }
  }

  // Leaves politely, and so is owed everything that was accepted before.
  void leave(bool quit) {
    std::array<std::size_t, kPublishers> due_to{};
    for (std::size_t i = 0; i < kPublishers; ++i) due_to.at(i) = tally_->at(i).accepted;
    client_.send("UNSUBSCRIBE " + pattern_ + (quit ? "\nQUIT\n" : "\n"));
    const auto answer = read_all();
    require(answer == "+OK", "instead of +OK: " + answer);
    for (std::size_t i = 0; i < kPublishers; ++i) {
      require(!follows(i) || next_.at(i).value_or(due_from_.at(i)) >= due_to.at(i),
              "lost the last messages of publisher " + std::to_string(i));
    }
    require(quit ? codes(client_.read_to_end()) == Lines{"+OK"} : client_.sync().empty(),
            "a delivery after UNSUBSCRIBE");
  }

  std::size_t next(std::size_t publisher) const { return next_.at(publisher).value_or(0); }
  LineClient& client() { return client_; }

 private:
  [[nodiscard]] bool follows(std::size_t publisher) const {
    return only_.value_or(publisher) == publisher;
  }

  const Tally* tally_;
  std::optional<std::size_t> only_;
  std::string pattern_;
  LineClient client_;
  std::array<std::size_t, kPublishers> due_from_{};
  std::array<std::optional<std::size_t>, kPublishers> next_;
};

void publish(const Broker& broker, std::size_t publisher, Progress& progress,
             const std::atomic<bool>& done) {
  std::mt19937 random(kSeed + publisher);
  auto client = script(broker);
  while (!done) {
    std::string burst;
    for (auto left = 1 + (random() % 100); left > 0; --left) {
      burst += "PUBLISH " + message(publisher, progress.begun++) + "\n";
    }
    client.send(burst);
    require(client.sync().empty(), "a publish was refused");
    progress.accepted = progress.begun.load();
    // Or, on a loaded machine, the resident would fall behind and rightly be cut off.
    require(wait_until([&] { return progress.audited == progress.accepted; }), "messages are lost");
  }
}

void visit(const Broker& broker, const Tally& tally, std::size_t visitor) {
  std::mt19937 random(kSeed + kPublishers + visitor);
  for (int round = 0; round < kVisits; ++round) {
    const std::size_t choice = random() % (2 * kPublishers);
    Audit audit(broker, tally, choice < kPublishers ? std::optional(choice) : std::nullopt);
    for (auto left = random() % 200; left > 0; --left) {
      const auto other = audit.read();
      require(!other, "instead of a message: " + other.value_or(""));
    }
    if (random() % 4 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(random() % 100));
    switch (random() % 4) {
      case 0:
        audit.client().reset();
        break;
      case 1:
        audit.client().close();
        break;
      default:
        audit.leave(random() % 2 == 0);
    }
  }
}

TEST(Stress, EveryMessageIsAccountedFor) {
  const Broker broker({"--max-backlog", "256KiB"});
  Tally tally;
  Audit resident(broker, tally, std::nullopt);
  Audit stalled(broker, tally, std::nullopt);
  stalled.client().run("CLIENT stalled");
  auto resident_end = std::async(std::launch::async, [&] {
    for (;;) {
      if (const auto other = resident.read()) return *other;
      for (std::size_t i = 0; i < kPublishers; ++i) tally.at(i).audited = resident.next(i);
    }
  });

  std::atomic<bool> done = false;
  std::vector<std::future<void>> publishers;
  std::vector<std::future<void>> visitors;
  while (publishers.size() < kPublishers) {
    publishers.push_back(std::async(
        std::launch::async, [&, i = publishers.size()] { publish(broker, i, tally.at(i), done); }));
  }
  while (visitors.size() < kVisitors) {
    visitors.push_back(
        std::async(std::launch::async, [&, i = visitors.size()] { visit(broker, tally, i); }));
  }

  EXPECT_TRUE(wait_until([&] { return logged_as_slow(broker, "stalled"); }));
  EXPECT_NO_THROW(EXPECT_EQ(stalled.read_all(), "-ERR slow-consumer"));

  // This one holds the publishers up too, but catches up in time.
  auto monitor = script(broker);
  Audit dozer(broker, tally, std::nullopt);
  EXPECT_TRUE(wait_until([&] { return counter(monitor, "paused_publishers") > 0; }));
  EXPECT_NO_THROW(dozer.leave(true));

  for (auto& visitor : visitors) EXPECT_NO_THROW(visitor.get());
  done = true;
  for (auto& publisher : publishers) EXPECT_NO_THROW(publisher.get());

  resident.client().send("PING\n");
  EXPECT_EQ(resident_end.get(), "PONG");
  resident.leave(true);

  std::size_t total = 0;
  for (const auto& progress : tally) total += progress.accepted;
  EXPECT_TRUE(wait_until([&] {
    return counter(monitor, "messages_in") == total && counter(monitor, "subscriptions") == 0 &&
           counter(monitor, "paused_publishers") == 0 && counter(monitor, "memory_backlog") == 0;
  })) << testing::PrintToString(monitor.run("STATS"));
}

}  // namespace
}  // namespace holler::test
