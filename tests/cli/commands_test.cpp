// The command line, its errors, and the commands that ask the broker something.

#include <csignal>

#include "tests/cli/fixture.h"

namespace holler::test {
namespace {

using testing::ContainsRegex;
using Usage = CommandTest;
using Requests = CommandTest;
using Listings = CommandTest;
using Bench = CommandTest;

TEST_F(Usage, HelpAndVersionGoToStandardOutput) {
  EXPECT_THAT(succeed({"--help"}), HasSubstr("HOLLER_URL"));
  EXPECT_THAT(succeed({"sub", "--help"}), HasSubstr("--count N"));
  EXPECT_THAT(succeed({"--version"}), ContainsRegex("^holler [0-9]+\\."));
}

TEST_F(Usage, MistakesAreNamed) {
  const std::pair<Lines, std::string> mistakes[] = {
      {{}, "name a command; see `holler --help`"},
      {{"dance\x1b"}, "'dance\\x1b' is no command"},
      {{"pub"}, "TOPIC is required; see `holler pub --help`"},
      {{"pub", "t", "two", "words"}, "put quotes around"},
      {{"pub", "t", "--loud"}, "'--loud' is no flag"},
      {{"pub", "t", "x", "--file", "f"}, "excludes"},
      {{"pub", "t", "x", "-H", "a"}, "NAME=VALUE"},
      {{"sub", "--raw", "--json"}, "excludes"},
      {{"sub", "--count", "0"}, "above 0"},
      {{"sub", "--count=-1"}, "above 0"},
      {{"request", "t", "x", "--timeout", "5"}, "such as 500ms"},
      {{"request", "t", "x", "--timeout", "0.5s"}, "such as 500ms"},
      {{"bench", "--size", "1 MiB"}, "over the broker's limit"},
  };
  for (const auto& [arguments, text] : mistakes) {
    SCOPED_TRACE(text);
    expect_failure(run(arguments), 2, text);
  }
}

TEST_F(Usage, TheFlagWinsOverTheVariableOnEitherSideOfTheCommand) {
  auto both = shell("export HOLLER_URL=ftp://x; $HOLLER --url " + url() +
                    " topics && $HOLLER topics --url " + url());
  EXPECT_EQ(both.wait(), 0) << both.errors();
}

TEST_F(Usage, FailuresSayWhatToDo) {
  expect_failure(run({"stats", "--url", "ftp://x"}), 1, "check --url");
  const std::string line_port = "127.0.0.1:" + std::to_string(broker.port());
  expect_failure(run({"stats", "--url", line_port}), 1, "frame port");
  auto full = shell(R"("$HOLLER" stats > /dev/full)");
  expect_failure(finish(full), 1, "No space left");
  broker.stop();
  expect_failure(run({"stats"}), 1, "start hollerd");
}

TEST_F(Requests, ReplyAnswersRequestsAndSkipsOtherMessages) {
  const auto reply = listen({"reply", "quote.*", "42", "--count", "2", "-H", "unit=EUR"});
  succeed({"pub", "quote.a", "no request"});
  EXPECT_EQ(succeed({"request", "quote.a", "now?", "--json"}),
            R"({"headers":[{"name":"unit","value":"EUR"}],"payload":"42"})"
            "\n");
  EXPECT_THAT(witness("unused").ask("REQUEST quote.b typed"), ContainsRegex("^REPLY.* 42$"));
  EXPECT_EQ(reply->wait(), 0);
  EXPECT_EQ(reply->output(), "quote.a now?\nquote.b typed\n");
}

TEST_F(Requests, EachLineIsAskedInTurn) {
  const auto echo = listen({"reply", "echo"});
  EXPECT_EQ(succeed({"request", "echo"}, "a\r\n\x1b"), "a\n\\x1b\n");
  EXPECT_EQ(succeed({"request", "echo", "--raw", "--file", "-"}, "\xff\n"), "\xff\n");
  broker.stop();
  echo->wait_for_errors("lost");
  echo->signal(SIGINT);
  EXPECT_EQ(echo->wait(), 0);
}

TEST_F(Requests, FailWithoutAnAnswer) {
  expect_failure(run({"request", "t", "x"}), 1, "no-responders");
  const auto mute = witness("t");
  expect_failure(run({"request", "t", "x", "--timeout", "50 MS"}), 1, "--timeout waits longer");
}

TEST_F(Listings, ShowTopicsAndCounters) {
  const auto first = witness("a.*");
  const auto second = witness("a.*");
  const auto third = witness("b");
  EXPECT_EQ(succeed({"topics"}), "a.* 2\nb 1\n");
  EXPECT_EQ(succeed({"topics", "a.x", "--json"}), "{\"a.*\":2}\n");
  EXPECT_EQ(succeed({"topics", "none", "--json"}), "{}\n");
  succeed({"pub", "c", "12345"});
  EXPECT_THAT(succeed({"stats"}), HasSubstr("\nbytes_in 5\n"));
  EXPECT_THAT(succeed({"stats", "--json"}), HasSubstr("\"bytes_in\":5,"));
}

TEST_F(Bench, ReportsWhatTheBrokerCarried) {
  EXPECT_THAT(
      succeed({"bench", "-n", "1000", "--size", "1k", "--subscribers", "3"}),
      ContainsRegex("^1000 messages of 1024 bytes to 3 subscribers .* [1-9][0-9]* messages/s"));
  EXPECT_THAT(succeed({"stats"}), HasSubstr("\nbytes_out 3072000\n"));
}

TEST_F(Bench, ShowsProgressOnATerminalUntilCtrlC) {
  const auto bench = start({"bench", "-n", "1000000000000"}, true);
  bench->wait_for_output(" of 1000000000000 messages, ");
  bench->write("\x03");
  EXPECT_EQ(bench->wait(), 128 + SIGINT);
  EXPECT_THAT(bench->output(), testing::EndsWith("\r\x1b[K"));
}

}  // namespace
}  // namespace holler::test
