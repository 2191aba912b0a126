// Flags, start-up, the log and shutdown.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>
#include <vector>

#include "tests/e2e/conversation.h"
#include "tests/e2e/traffic.h"
#include "tests/support/process.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;

// Expects a failure that is one line on stderr, and contains `cause`.
void expect_refusal(const Lines& flags, const std::string& cause, ProcessOptions options = {}) {
  SCOPED_TRACE(testing::PrintToString(flags));
  options.environment.emplace("HOLLER_PORT", "0");
  Process process(hollerd(flags), options);
  EXPECT_THAT(process.wait(), AllOf(testing::Gt(0), testing::Lt(127)));
  EXPECT_THAT(process.errors(), AllOf(MatchesRegex("[^\n]+\n"), HasSubstr(cause)));
  EXPECT_EQ(process.output(), "");
}

// Publishes more bulk messages to `t` than the kernel will hold for a subscriber; returns how many.
std::size_t build_backlog(const Broker& broker) {
  constexpr std::size_t kCount = 8 * kMiB / kBulkMessageSize;
  auto publisher = script(broker);
  for (std::size_t i = 0; i < kCount; ++i) publisher.send("PUBLISH " + bulk_message("t", i) + "\n");
  EXPECT_EQ(publisher.sync(), Lines{});
  return kCount;
}

TEST(StartUp, HelpAndVersion) {
  Process help(hollerd({"--help"}));
  EXPECT_EQ(help.wait(), 0);
  for (const auto* text :
       {"--host", "--port", "4655", "--threads", "--allow-anonymous", "--allow-plaintext-logins",
        "--max-memory", "--max-payload", "--max-backlog", "--max-subscriptions",
        "--slow-subscriber", "--shutdown-timeout", "HOLLER_"}) {
    EXPECT_THAT(help.output(), HasSubstr(text));
  }
  Process version(hollerd({"--version"}));
  EXPECT_EQ(version.wait(), 0);
  EXPECT_THAT(version.output(), testing::ContainsRegex("[0-9]+\\.[0-9]+\\.[0-9]+"));
}

TEST(StartUp, ABadFlagIsNamedInOneLine) {
  for (const auto& flags : std::vector<Lines>{{"--colour"},
                                              {"--port"},
                                              {"--port", "65536"},
                                              {"--port", "-1"},
                                              {"--port", "telnet"},
                                              {"--threads", "0"},
                                              {"--threads", "many"},
                                              {"--threads", "-1"},
                                              {"--max-memory", "0"},
                                              {"--max-memory", "lots"},
                                              {"--max-memory", "99999999999999GiB"},
                                              {"--max-memory", "512KiB", "--max-payload", "1KiB"},
                                              {"--max-memory", "127MiB", "--max-payload", "4MiB"},
                                              {"--max-payload", "0"},
                                              {"--max-payload", "-1"},
                                              {"--max-backlog", "0B"},
                                              {"--max-subscriptions", "0"},
                                              {"--max-subscriptions", "-1"},
                                              {"--slow-subscriber", "drop"},
                                              {"--shutdown-timeout", "soon"}}) {
    expect_refusal(flags, flags[0]);
  }
  expect_refusal({}, "backlog", {.environment = {{"HOLLER_MAX_BACKLOG", "0"}}});
  // No resolver is asked about a name with an empty label.
  expect_refusal({"--host", "no..where", "--allow-anonymous"}, "no..where");
}

TEST(StartUp, APortInUseIsNamedInOneLine) {
  const Broker broker;
  const auto port = std::to_string(broker.port());
  expect_refusal({"--port", port}, port, {.environment = {{"HOLLER_FRAME_PORT", "off"}}});
}

TEST(StartUp, TheEnvironmentSetsFlagsAndTheCommandLineWins) {
  const Broker broker({"--threads", "3"},
                      {.environment = {{"HOLLER_THREADS", "2"}, {"HOLLER_MAX_PAYLOAD", "4B"}}});
  auto client = script(broker);
  EXPECT_EQ(counter(client, "threads"), 3);
  EXPECT_EQ(code(client.ask("PUBLISH t 12345")), "-ERR too-long");

  const Broker automatic({"--threads", "auto"});
  auto monitor = script(automatic);
  EXPECT_GE(counter(monitor, "threads"), 1);
}

TEST(StartUp, ListensOnLoopbackUnlessAnonymousUseIsAllowed) {
  EXPECT_EQ(Broker().endpoint().host, "127.0.0.1");
  expect_refusal({"--host", "0.0.0.0"}, "--allow-anonymous");
  expect_refusal({"--host", "::"}, "--allow-anonymous");
  expect_refusal({"--host", "0.0.0.0"}, "--allow-anonymous",
                 {.environment = {{"HOLLER_ALLOW_ANONYMOUS", "false"}}});

  const Broker open({"--host", "0.0.0.0", "--allow-anonymous"});
  EXPECT_EQ(LineClient({.host = "127.0.0.1", .port = open.port()}).ask("PING"), "PONG");
}

TEST(StartUp, ListensOnAHostName) {
  const Broker broker({"--host", "localhost"});
  EXPECT_THAT(broker.endpoint().host, testing::AnyOf("127.0.0.1", "::1"));
  EXPECT_EQ(chatter(broker).ask("PING"), "PONG");
}

TEST(StartUp, ListensOnIpv6) {
  std::ostringstream addresses;
  addresses << std::ifstream("/proc/net/if_inet6").rdbuf();
  if (!testing::Value(addresses.str(), HasSubstr(" lo\n"))) GTEST_SKIP() << "no IPv6 loopback here";
  const Broker broker({"--host", "::1"});
  EXPECT_THAT(broker.log(), HasSubstr("listening on [::1]:"));
  EXPECT_EQ(chatter(broker).ask("PING"), "PONG");
}

TEST(Log, NeverHoldsPayloadsPasswordsOrEscapeCodes) {
  Broker broker(
      {"--max-payload", "64KiB", "--max-backlog", "64KiB", "--slow-subscriber", "disconnect"});
  for (const auto& sent : Lines{
           "secret\n", "PUBLISH t secret\n", "PUBLISH * secret\n", "PUBLISH;x t secret\n",
           "REQUEST t secret\n", "AUTH ann secret\n", "Publish t secret\n", "PUBLISH t secret",
           "POST /secret HTTP/1.1\r\n\r\n", "PUBLISH t " + repeated("secret", 64 * kKiB) + "\n"}) {
    LineClient client(broker.endpoint());
    client.send(sent);
    client.half_close();
    client.read_to_end();
  }
  auto stalled = subscriber(broker, "t");
  stalled.ask("CLIENT \x1b[2J");  // It may be refused; if not, it is about to be logged.
  auto publisher = script(broker);
  const auto burst = repeated("PUBLISH t " + repeated("secret", kKiB) + "\n", 100);
  ASSERT_TRUE(wait_until([&] {
    publisher.send(burst);
    return testing::Value(broker.log(), HasSubstr("slow-consumer"));
  }));
  stalled.close();
  publisher.close();
  broker.stop();
  EXPECT_THAT(broker.log() + broker.process().output(),
              AllOf(Not(HasSubstr("secret")), Not(HasSubstr("\x1b"))));
}

TEST(Shutdown, TellsEveryClientAndExitsCleanly) {
  for (const int signal : {SIGTERM, SIGINT}) {
    const Broker broker;
    std::vector<LineClient> clients;
    clients.push_back(subscriber(broker, "t"));
    clients.push_back(chatter(broker));
    clients.push_back(chatter(broker));
    clients.back().send("REQUEST;timeout=1h t x\n");
    clients.front().read_line();

    broker.process().signal(signal);
    for (auto& client : clients) {
      const auto lines = codes(client.read_to_end());
      ASSERT_FALSE(lines.empty());
      EXPECT_EQ(lines.back(), "-ERR shutting-down");
      client.close();
    }
    EXPECT_EQ(broker.process().wait(), 0);
  }
}

TEST(Shutdown, StopsAcceptingAndFlushesBacklogs) {
  const Broker broker({"--shutdown-timeout", "1m"});
  auto reader = subscriber(broker, "t");
  auto idle = chatter(broker);
  const auto sent = build_backlog(broker);

  broker.process().signal(SIGTERM);
  EXPECT_EQ(code(idle.read_line()), "-ERR shutting-down");
  EXPECT_THROW(LineClient{broker.endpoint()}, std::system_error);
  const auto received = read_bulk_messages(reader, "t").get();
  EXPECT_EQ(received.messages, sent);
  EXPECT_EQ(received.then, "-ERR shutting-down");
  idle.close();
  reader.close();
  EXPECT_EQ(broker.process().wait(), 0);
}

TEST(Shutdown, DoesNotWaitForAStalledSubscriberBeyondItsTimeout) {
  for (const auto* timeout : {"0s", "200ms"}) {
    Broker broker({"--shutdown-timeout", timeout});
    const auto stalled = subscriber(broker, "t");
    build_backlog(broker);
    broker.stop();
    EXPECT_EQ(broker.process().wait(), 0);
  }
}

TEST(Shutdown, LeavesThePortFreeForARestart) {
  Broker broker;
  const auto port = broker.port();
  for (const int signal : {SIGTERM, SIGKILL}) {
    // The broker closes first, so its end of this connection stays in TIME_WAIT.
    expect_closed(broker, {{"QUIT\n", {"+OK"}, {}}});
    broker.stop(signal);
    broker.restart();
    EXPECT_EQ(broker.port(), port);
    EXPECT_EQ(chatter(broker).ask("PING"), "PONG");
  }
}

}  // namespace
}  // namespace holler::test
