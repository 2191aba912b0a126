// `holler pub` and `holler sub`.

#include <csignal>

#include "tests/cli/fixture.h"

namespace holler::test {
namespace {

using Pub = CommandTest;
using Sub = CommandTest;

std::string every_byte() {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  return bytes;
}

TEST_F(Pub, SendsItsArgumentAsItIs) {
  auto heard = witness("t");
  for (const std::string text : {"two pizzas", "", "stats", "-5", "[a,b]", "{}", " \"x\" "}) {
    succeed({"pub", "t", text}, "not read\n");
    EXPECT_EQ(heard.sync(), Lines{"MESSAGE t " + text});
  }
  succeed({"PUBLISH", "-H", "a=1=2", "--header", "b=", "t", "--", "--help"});
  EXPECT_EQ(heard.sync(), Lines{"MESSAGE;h.a=1%3D2;h.b= t --help"});
}

TEST_F(Pub, SendsEachLine) {
  auto heard = witness("t");
  succeed({"pub", "t"}, "\xEF\xBB\xBFone\r\n\n two \nlast");
  EXPECT_EQ(heard.sync(),
            (Lines{"MESSAGE t one", "MESSAGE t ", "MESSAGE t  two ", "MESSAGE t last"}));
  expect_failure(run({"pub", "t"}), 0, "nothing was sent");
}

TEST_F(Pub, StopsAtALineThatIsTooLong) {
  auto heard = witness("t");
  const std::string longest(kMaxPayload, 'x');
  expect_failure(run({"pub", "t"}, "a\n" + longest + "\r\n" + longest + "x\nb\n"), 1,
                 "line 3 is over");
  EXPECT_EQ(heard.sync(), (Lines{"MESSAGE t a", "MESSAGE t " + longest}));
}

TEST_F(Pub, FailsUnlessAllWasAccepted) {
  expect_failure(run({"pub", "a b", "x"}), 1, "bad-topic");
  expect_failure(run({"pub", "t", std::string(kMaxPayload + 1, 'x')}), 1, "too-long");
  expect_failure(run({"pub", "t", "--file", "/dev/zero"}), 1, "--max-payload");
  expect_failure(run({"pub", "t", "--file", "/no/such"}), 1, "cannot open /no/such");
  expect_failure(run({"pub", "t", "--file", "/"}), 1, "Is a directory");
  auto endless = shell("\"$HOLLER\" pub 'a.*' < <(yes)");
  expect_failure(finish(endless), 1, "bad-topic");
}

TEST_F(Pub, FailsIfTheBrokerDiesBeforeTheEnd) {
  auto heard = witness("t");
  const auto pub = start({"pub", "t"});
  pub->write("one\n");
  EXPECT_EQ(heard.read_line(), "MESSAGE t one");
  broker.stop(SIGKILL);
  pub->write("two\n");
  pub->close_input();
  EXPECT_EQ(pub->wait(), 1);
}

TEST_F(Pub, CtrlCDropsAnUnfinishedLine) {
  auto heard = witness("t");
  const auto pub = start({"pub", "t"});
  pub->write("one\nhal");
  EXPECT_EQ(heard.read_line(), "MESSAGE t one");
  pub->signal(SIGINT);
  pub->close_input();
  EXPECT_EQ(pub->wait(), 128 + SIGINT);
  EXPECT_EQ(heard.sync(), Lines{});
}

TEST_F(Sub, RawGivesExactBytes) {
  const auto sub = listen({"sub", "t", "--raw", "--count", "2"});
  const std::string bytes = "\xEF\xBB\xBF" + every_byte() + "\r\n";
  succeed({"pub", "t", "--file", "-"}, bytes);
  succeed({"pub", "t"}, "x\nnot counted\n");
  EXPECT_EQ(sub->wait(), 0);
  EXPECT_EQ(sub->output(), bytes + "x");
}

TEST_F(Sub, LinesUndoWhatPubDoes) {
  std::string text = "\x1b\xff\\n\n";
  for (int line = 1; line < 50'000; ++line) text += std::to_string(line) + "\n";
  const auto sub = listen({"sub", "t", "--lines", "-n", "50000"});
  succeed({"pub", "t"}, text);
  EXPECT_EQ(sub->wait(), 0);
  EXPECT_TRUE(sub->output() == text);
}

TEST_F(Sub, JsonHoldsAnyBytes) {
  const auto sub = listen({"sub", "--json", "--count", "2"});
  witness("unused").send(
      "PUBLISH;escaped é \"\\\\\\x00\\x7f\\xc2\\x9b\n"
      "PUBLISH;escaped;reply=r;h.a=1;h.a=%FF t \\xff\\x00\n");
  EXPECT_EQ(sub->wait(), 0);
  EXPECT_EQ(sub->output(), R"({"topic":"\u00e9","payload":"\"\\\u0000\u007f\u009b"})"
                           "\n"
                           R"({"topic":"t","reply":"r","headers":[{"name":"a","value":"1"},)"
                           R"({"name":"a","value_base64":"/w=="}],"payload_base64":"/wA="})"
                           "\n");
}

TEST_F(Sub, TextStaysTextAndOnlyTerminalsGetColour) {
  const auto piped = listen({"sub", "t", "-n", "1"});
  const auto shown = start({"sub", "t", "-n", "1"}, true);
  const auto lines = start({"sub", "t", "-n", "1", "--lines"}, true);
  shown->wait_for_output("subscribed");
  lines->wait_for_output("subscribed");
  succeed({"pub", "t", "\x1b[2J\xc2\x9bgrüß\n"});
  const std::string text = R"(\x1b[2J\xc2\x9bgrüß\n)";
  EXPECT_EQ(finish(*piped).output, "t " + text + "\n");
  EXPECT_THAT(finish(*shown).output, HasSubstr("\n\x1b[36mt\x1b[0m " + text + "\r\n"));
  EXPECT_THAT(finish(*lines).output, HasSubstr("\n" + text + "\r\n"));
}

TEST_F(Sub, SaysWhenItMayHaveMissedMessages) {
  const auto sub = listen({"sub", "t"});
  broker.stop();
  sub->wait_for_errors("lost holler://");
  broker.restart();
  sub->wait_for_errors("may have missed messages");
  succeed({"pub", "t", "back"});
  sub->wait_for_output("t back\n");
}

TEST_F(Sub, CtrlCIsAFailureOnlyBeforeTheCount) {
  const auto endless = listen({"sub", "t"});
  const auto counting = listen({"sub", "t", "--count", "1"});
  endless->signal(SIGINT);
  counting->signal(SIGINT);
  EXPECT_EQ(endless->wait(), 0);
  EXPECT_EQ(endless->errors(), "holler: subscribed to t\n");
  EXPECT_EQ(counting->wait(), 128 + SIGINT);
}

TEST_F(Sub, ASignalEndsItWhileItsReaderStalls) {
  auto sub = shell(R"(exec "$HOLLER" sub t > >(head -c 1; exec sleep infinity))");
  sub.wait_for_errors("subscribed");
  succeed({"pub", "t", std::string(kMaxPayload, 'x')});
  sub.wait_for_output("t");
  sub.signal(SIGTERM);
  EXPECT_EQ(sub.wait(), 128 + SIGTERM);
}

TEST_F(Sub, AClosedPipeEndsItQuietly) {
  auto sub = shell(R"("$HOLLER" sub t | head -n 1)");
  sub.wait_for_errors("subscribed");
  succeed({"pub", "t", "only"});
  EXPECT_EQ(sub.wait(), 0);
  EXPECT_EQ(sub.output(), "t only\n");
  EXPECT_EQ(sub.errors(), "holler: subscribed to t\n");
}

}  // namespace
}  // namespace holler::test
