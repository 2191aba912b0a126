#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "tests/support/broker.h"
#include "tests/support/line_client.h"
#include "tests/support/process.h"
#include "tests/support/wait.h"

namespace holler::test {

using testing::HasSubstr;
using testing::Not;

struct Outcome {
  int status = 0;
  std::string output;
  std::string errors;
};

// The built `holler` command, and a broker for it.
class CommandTest : public testing::Test {
 protected:
  static constexpr std::size_t kMaxPayload = 100'000;

  explicit CommandTest(const Lines& flags = {"--max-payload", std::to_string(kMaxPayload)})
      : broker(flags) {}

  std::string url() const { return "holler://127.0.0.1:" + std::to_string(broker.frame_port()); }

  ProcessOptions surroundings(bool terminal = false) const {
    return {.environment = {{"HOLLER", HOLLER_PATH},
                            {"HOLLER_URL", url()},
                            {"LC_ALL", "C"},
                            {"NO_COLOR", ""},
                            {"TERM", "xterm"}},
            .terminal = terminal};
  }

  std::unique_ptr<Process> start(Lines arguments, bool terminal = false) const {
    arguments.insert(arguments.begin(), HOLLER_PATH);
    return std::make_unique<Process>(arguments, surroundings(terminal));
  }

  // Returns once it has subscribed.
  std::unique_ptr<Process> listen(const Lines& arguments) const {
    auto process = start(arguments);
    process->wait_for_errors("subscribed to");
    return process;
  }

  // In the script, $HOLLER is the command.
  Process shell(const std::string& script) const {
    return Process({"bash", "-o", "pipefail", "-c", script}, surroundings());
  }

  static Outcome finish(Process& process) {
    return {process.wait(), process.output(), process.errors()};
  }

  Outcome run(const Lines& arguments, std::string_view input = {}) const {
    const auto process = start(arguments);
    process->write(input);
    process->close_input();
    return finish(*process);
  }

  // Its output. Fails the test unless it succeeds and says nothing.
  std::string succeed(const Lines& arguments, std::string_view input = {}) const {
    const Outcome outcome = run(arguments, input);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.errors, "");
    return outcome.output;
  }

  static void expect_failure(const Outcome& outcome, int status, const std::string& text) {
    EXPECT_EQ(outcome.status, status);
    EXPECT_EQ(outcome.output, "");
    EXPECT_THAT(outcome.errors, HasSubstr(text));
  }

  // Reads the line protocol, so that it shares no code with the command.
  LineClient witness(const std::string& pattern) const {
    LineClient client(broker.endpoint());
    client.send("MODE raw quiet\n");
    client.run("SUBSCRIBE " + pattern);
    return client;
  }

  Broker broker;
};

}  // namespace holler::test
