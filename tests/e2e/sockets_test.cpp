// Descriptors, many connections, and socket options.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/resource.h>

#include <chrono>
#include <ctime>
#include <fstream>
#include <list>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>

#include "tests/e2e/conversation.h"
#include "tests/support/process.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using namespace std::chrono_literals;

ProcessOptions descriptor_limit(rlim_t soft, rlim_t hard) {
  return {.limits = {{RLIMIT_NOFILE, {.rlim_cur = soft, .rlim_max = hard}}}};
}

rlim_t hard_descriptor_limit() {
  rlimit limit{};
  checked(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  return limit.rlim_max;
}

std::chrono::nanoseconds cpu_time(const Broker& broker) {
  clockid_t clock{};
  EXPECT_EQ(::clock_getcpuclockid(broker.process().pid(), &clock), 0);
  timespec time{};
  checked(::clock_gettime(clock, &time), "clock_gettime");
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::size_t resident_bytes(const Broker& broker) {
  std::ifstream status("/proc/" + std::to_string(broker.process().pid()) + "/status");
  for (std::string word; status >> word;) {
    if (word == "RssAnon:" && status >> word) return std::stoul(word) * kKiB;
  }
  throw std::runtime_error("no RssAnon in the broker's status");
}

// Whether the kernel runs a keepalive timer for some connection on the broker's port.
bool has_keepalive_timer(const Broker& broker) {
  std::ostringstream row;
  // The local port, the peer, the state (01, established), the queues, the timer (02, keepalive).
  row << ':' << std::hex << std::uppercase << broker.port() << " [0-9A-F:]+ 01 [0-9A-F:]+ 02:";
  std::ostringstream table;
  table << std::ifstream("/proc/net/tcp").rdbuf();
  return testing::Value(table.str(), testing::ContainsRegex(row.str()));
}

TEST(Sockets, SurvivesRunningOutOfDescriptors) {
  const Broker broker({}, descriptor_limit(64, 64));
  auto early = subscriber(broker, "t");
  std::list<LineClient> crowd;
  while (crowd.size() < 200) crowd.emplace_back(broker.endpoint());
  broker.process().wait_for_errors("descriptors");

  // A window in which to watch, not a wait: a busy loop would use all the time that it got.
  const auto before = cpu_time(broker);
  std::this_thread::sleep_for(500ms);
  EXPECT_LT(cpu_time(broker) - before, 100ms);
  EXPECT_EQ(early.ask("PUBLISH t x"), "MESSAGE t x");

  const auto log = broker.log();
  EXPECT_THAT(log,
              testing::ContainsRegex("[^0-9:]64[^0-9\n][^\n]*descriptors|descriptors[^\n]*64"));
  EXPECT_EQ(log.find("descriptors", log.find('\n', log.find("descriptors"))), std::string::npos);

  crowd.erase(crowd.begin(), std::prev(crowd.end(), 5));
  for (auto& client : crowd) EXPECT_EQ(client.ask("PING"), "PONG");
}

TEST(Sockets, AHighDescriptorLimitCostsNoMemory) {
  const Broker low({}, descriptor_limit(1024, 1024));
  const Broker high({}, descriptor_limit(hard_descriptor_limit(), hard_descriptor_limit()));
  chatter(low);
  chatter(high);
  EXPECT_LT(resident_bytes(high), resident_bytes(low) + (3 * kMiB));
}

TEST(Sockets, KeepaliveWatchesIdleConnections) {
  const Broker broker;
  const auto client = chatter(broker);
  EXPECT_TRUE(wait_until([&] { return has_keepalive_timer(broker); }));
}

TEST(Sockets, HoldsFifteenThousandConnections) {
  constexpr std::size_t kConnections = 15'000;
  const auto hard = hard_descriptor_limit();
  if (hard < kConnections + 100) {
    GTEST_SKIP() << "a process may have only " << hard << " descriptors";
  }
  const rlimit all{.rlim_cur = hard, .rlim_max = hard};
  checked(::setrlimit(RLIMIT_NOFILE, &all), "setrlimit");

  const Broker broker({}, descriptor_limit(1024, hard));  // It must raise the limit itself.
  auto speaker = chatter(broker);
  std::list<LineClient> crowd;
  while (crowd.size() < kConnections) {
    crowd.emplace_back(broker.endpoint()).send("SUBSCRIBE all\n");
    // Keeps the listen queue from overflowing, which would stall a connect for a second.
    if (crowd.size() % 500 == 0) {
      ASSERT_TRUE(crowd.back().socket().wait_for(POLLIN));
    }
  }
  for (auto& client : crowd) ASSERT_EQ(code(client.read_line()), "+OK");
  EXPECT_TRUE(wait_until([&] { return counter(speaker, "connections") == kConnections + 1; }));

  speaker.send("hello\n");
  speaker.run("PUBLISH all x");
  for (auto& client : crowd) {
    ASSERT_EQ(client.read_line(), "hello");
    ASSERT_EQ(client.read_line(), "MESSAGE all x");
    client.reset();  // Leaves no port in TIME_WAIT.
  }
  EXPECT_TRUE(wait_until([&] { return counter(speaker, "connections") == 1; }));
}

}  // namespace
}  // namespace holler::test
