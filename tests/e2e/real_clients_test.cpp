// The broker with the telnet and nc that people have.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <future>
#include <memory>
#include <string>

#include "tests/e2e/conversation.h"
#include "tests/e2e/traffic.h"
#include "tests/support/process.h"

namespace holler::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::unique_ptr<Process> telnet(const Broker& broker) {
  auto process = std::make_unique<Process>(
      Lines{"telnet", broker.endpoint().host, std::to_string(broker.port())},
      ProcessOptions{.terminal = true});
  process->wait_for_output("Escape character");
  process->write("ping\r");
  process->wait_for_output("PONG\r");
  return process;
}

Process netcat(const Broker& broker) {
  return Process({"nc", "-N", broker.endpoint().host, std::to_string(broker.port())});
}

TEST(Telnet, TwoPeopleChatSubscribeAndPublish) {
  const Broker broker;
  const auto ann = telnet(broker);
  const auto bob = telnet(broker);
  ann->write(
      "hello evr\x7f"
      "eryone\r");
  bob->wait_for_output("\nhello everyone\r");
  bob->write("grüß dich!\r");
  ann->wait_for_output("\ngrüß dich!\r");
  EXPECT_THAT(ann->output(), Not(HasSubstr("hello everyone")));

  ann->write("SUBSCRIBE orders.*\r");
  ann->wait_for_output("\n+OK");
  bob->write("publish orders.new two pizzas\r");
  ann->wait_for_output("\nMESSAGE orders.new two pizzas\r");

  chatter(broker).send("\x1b[2Jgotcha\n");
  ann->wait_for_output("\nSAY;escaped \\x1b[2Jgotcha\r");
  EXPECT_THAT(ann->output(), Not(HasSubstr("\x1b")));
}

TEST(Telnet, QuitCtrlCAndCtrlDHangUp) {
  const Broker broker;
  auto listener = chatter(broker);
  for (const auto* keys : {"quit\r", "\x03", "\x04"}) {
    SCOPED_TRACE(testing::PrintToString(keys));
    const auto person = telnet(broker);
    person->write(keys);
    person->wait_for_output("Connection closed");
    EXPECT_THAT(person->output(), HasSubstr("+OK"));
    EXPECT_EQ(listener.sync(), Lines{});
  }
}

TEST(Telnet, CtrlCEndsARequest) {
  const Broker broker;
  auto responder = subscriber(broker, "quote");
  const auto person = telnet(broker);
  person->write("REQUEST;timeout=1h quote x\r");
  responder.read_line();
  person->write("\x03");
  person->wait_for_output("Connection closed");
  EXPECT_THAT(person->output(), HasSubstr("-ERR timeout"));
}

TEST(Telnet, StillShowsOutputAfterCtrlBackslashAndCtrlZ) {
  const Broker broker;
  const auto person = telnet(broker);
  for (const std::string topic : {"one", "two", "three"}) {
    person->write(topic == "two" ? "\x1a" : "\x1c");
    person->write("SUBSCRIBE " + topic + "\rPUBLISH " + topic + " x\r");
    person->wait_for_output("MESSAGE " + topic + " x");
  }
}

TEST(Netcat, RunsAScript) {
  const Broker broker;
  auto follower = netcat(broker);
  follower.write("MODE raw quiet\nSUBSCRIBE logs.#\n");
  follower.wait_for_output("+OK");

  auto writer = netcat(broker);
  writer.write("MODE raw quiet\nPUBLISH logs.app started\nPUBLSH logs.app typo\nPING\n");
  writer.close_input();
  EXPECT_EQ(writer.wait(), 0);
  EXPECT_THAT(writer.output(), testing::MatchesRegex("-ERR not-in-room[^\n]*\nPONG\n"));
  follower.wait_for_output("\nMESSAGE logs.app started\n");
}

TEST(Netcat, CarriesALargeTextToThreeSubscribersOneOfThemSlow) {
  const Lines words{"GET ", "/index.html ", "200\t",     "C:\\new ", "grüße ",
                    " ",    "+OK ",         "\"a;b=c\" "};
  std::string sent = "MODE raw quiet\n";
  std::string expected;
  for (std::size_t number = 0; expected.size() < 16 * kMiB; ++number) {
    const auto text = repeated(words[number % words.size()], number % 61) +
                      (number % 100 == 0 ? "" : std::to_string(number)) + "\n";
    sent += "PUBLISH logs " + text;
    expected += "MESSAGE logs " + text;
  }

  const Broker broker({"--max-backlog", "1MiB"});
  const auto follow = [&](std::size_t bytes_per_second) {
    return std::async(std::launch::async,
                      [&, bytes_per_second, client = subscriber(broker, "logs")]() mutable {
                        Pace pace(bytes_per_second);
                        std::size_t intact = 0;
                        while (intact < expected.size()) {
                          const auto piece = expected.substr(intact, 64 * kKiB);
                          if (client.read_bytes(piece.size()) != piece) break;
                          intact += piece.size();
                          pace.take(piece.size());
                        }
                        return intact;
                      });
  };
  std::array readers{follow(1024 * kMiB), follow(1024 * kMiB), follow(8 * kMiB)};

  auto writer = netcat(broker);
  writer.write(sent);
  writer.close_input();
  EXPECT_EQ(writer.wait(), 0);
  EXPECT_EQ(writer.output(), "");
  for (auto& reader : readers) EXPECT_EQ(reader.get(), expected.size());
}

}  // namespace
}  // namespace holler::test
