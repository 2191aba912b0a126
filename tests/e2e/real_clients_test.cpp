// The broker with the telnet and nc that people have.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <fstream>
#include <future>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "tests/e2e/conversation.h"
#include "tests/e2e/traffic.h"
#include "tests/e2e/worker.h"
#include "tests/support/process.h"
#include "tests/support/wait.h"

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

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const auto found = text.find(from);
  return found == std::string::npos ? text : text.replace(found, from.size(), to);
}

// Types the `>` lines of a manual's session into telnet, and expects its `<` lines and no others.
// `real_ids` has the broker's own number for each job id and seq that the manual has shown.
void play_session(const Broker& broker, const Lines& session,
                  std::map<std::string, std::string>& real_ids) {
  Process program({"telnet", broker.endpoint().host, std::to_string(broker.port())});
  program.wait_for_output("'^]'.\n");
  std::size_t seen = program.output().size();
  const auto next_line = [&] {
    auto end = std::string::npos;
    if (!wait_until(
            [&] { return (end = program.output().find('\n', seen)) != std::string::npos; })) {
      throw std::runtime_error("telnet showed no more than:\n" + program.output());
    }
    const auto start = std::exchange(seen, end + 1);
    return replaced(program.output().substr(start, end - start), "\r", "");
  };

  for (const std::string& step : session) {
    std::string text = step.substr(2);
    const std::string shown = step.starts_with('<') ? next_line() : "";
    if (text.starts_with("JOB;") && shown.starts_with("JOB;")) {
      real_ids[Job(text).id] = Job(shown).id;
    }
    if (text.starts_with("MESSAGE;seq=") && shown.starts_with("MESSAGE;seq=")) {
      real_ids.emplace(Job(text).attributes.at("seq"), Job(shown).attributes.at("seq"));
    }
    for (const auto& [id, real] : real_ids) text = replaced(text, id, real);
    if (step.starts_with('>')) program.write(text + "\n");
    if (step.starts_with('<')) {
      ASSERT_EQ(shown, text);
    }
  }
  program.write("QUIT\n");
  EXPECT_EQ(code(next_line()), "+OK");
}

TEST(Manual, TheGuideToQueuesRunsAsWritten) {
  const Broker broker;
  const std::string address = broker.endpoint().host + " " + std::to_string(broker.port());
  std::ifstream page(SOURCE_DIR "/docs/queues.md");
  std::map<std::string, std::string> real_ids;
  std::size_t examples = 0;
  for (std::string fence; std::getline(page, fence);) {
    if (!fence.starts_with("```")) continue;
    Lines block;
    for (std::string line; std::getline(page, line) && line != "```";) block.push_back(line);
    if (fence == "```bash") continue;  // The console's tests run these, with the clicks between.
    SCOPED_TRACE("example " + std::to_string(++examples));
    if (fence != "```sh") {
      ASSERT_NO_FATAL_FAILURE(play_session(broker, block, real_ids));
      continue;
    }
    std::string commands;
    for (const auto& line : block) commands += replaced(line, "localhost 4655", address) + "\n";
    Process shell({"sh", "-ec", commands});
    EXPECT_EQ(shell.wait(), 0);
    EXPECT_EQ(shell.output() + shell.errors(), "");
  }
  EXPECT_GE(examples, 5);
}

}  // namespace
}  // namespace holler::test
