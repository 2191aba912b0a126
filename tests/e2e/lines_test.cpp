// How bytes become lines, and lines become bytes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/e2e/conversation.h"

namespace holler::test {
namespace {

using namespace std::string_literals;
using testing::EndsWith;
using testing::Not;

TEST(Lines, EndAtLfCrLfOrCrNul) {
  expect_conversations(Broker(),
                       {{"a\nb\r\nc\r\0d\n"s, {}, {"a", "b", "c", "d"}},
                        {"a\rb\n", {}, {R"(SAY;escaped a\rb)"}},
                        {"a\r\r\n", {}, {R"(SAY;escaped a\r)"}},
                        {"\n\r\n", {}, {"", ""}},
                        {"\xef\xbb\xbfPING\n", {"PONG"}, {}},
                        {"a\n\xef\xbb\xbfhi\n", {}, {"a", "\xef\xbb\xbfhi"}},
                        {"a\n\xef\xbb\xbfPING\n", {"-ERR syntax"}, {"a"}},
                        {"PING\nPUBLISH t cut sho", {"PONG", "-ERR unterminated-line"}, {}},
                        {"", {}, {}}});
}

TEST(Lines, GoOutWithLfUntilTheClientLooksLikeATerminal) {
  expect_conversations(Broker(), {{"PING\nPING\r\nPING\n", {"PONG", "PONG\r", "PONG\r"}, {}},
                                  {"PING\r\0"s, {"PONG\r"}, {}},
                                  {"PING\n\xff\xf1PING\n", {"PONG", "PONG\r"}, {}},
                                  {"PING\r\nMODE raw\r\nPING\n", {"PONG\r", "+OK", "PONG"}, {}}});
}

TEST(Lines, AReplyEndingDoesNotDependOnWhenStorageAnswers) {
  const Broker broker;
  auto client = chatter(broker);
  client.run("QUEUE;memory q t");
  client.send("PUBLISH t a\nPUBLISH t b\r\n");
  EXPECT_EQ(client.sync(), (Lines{"+OK published to t", "+OK published to t\r"}));
}

TEST(Lines, EachSubscriberGetsItsOwnLineEnding) {
  const Broker broker;
  auto terminal = chatter(broker);
  auto program = chatter(broker);
  auto speaker = chatter(broker);
  terminal.run("SUBSCRIBE t\r");
  program.run("SUBSCRIBE t");
  speaker.send("hello\nPUBLISH t x\n");
  speaker.sync();
  EXPECT_EQ(terminal.sync(), (Lines{"hello\r", "MESSAGE t x\r"}));
  EXPECT_EQ(program.sync(), (Lines{"hello", "MESSAGE t x"}));
  EXPECT_THAT(terminal.ask("MODE raw\r"), Not(EndsWith("\r")));
}

TEST(Lines, BackspaceAndDeleteEraseOneCharacter) {
  expect_conversations(Broker(), {{"helx\blo\n", {}, {"hello"}},
                                  {"helx\x7flo\n", {}, {"hello"}},
                                  {"hé€😀\b\b\bi\n", {}, {"hi"}},
                                  {"one\n\b\btwo\n", {}, {"one", "two"}},
                                  {"PINX\bG\n", {"PONG"}, {}}});
}

TEST(Lines, TelnetCommandsNeverReachAMessage) {
  expect_conversations(
      Broker(), {{"x\xff\xf1y\n", {}, {"xy"}},
                 {"x\xff\xfa\x18\x00vt100\xff\xf0y\n"s, {}, {"xy"}},
                 {"x\xff\xffy\n", {}, {R"(SAY;escaped x\xffy)"}},
                 {"x\xffy\n", {}, {R"(SAY;escaped x\xffy)"}},
                 {"x\x04y\n", {}, {R"(SAY;escaped x\x04y)"}},
                 // WILL gets DONT, DO gets WONT, and a refusal gets no answer, or the two would
                 // never stop.
                 {"\xff\xfb\x1f\xff\xfd\x01PING\n", {"\xff\xfe\x1f\xff\xfc\x01PONG\r"}, {}},
                 {"\xff\xfc\x1f\xff\xfe\x01PING\n", {"PONG\r"}, {}},
                 {"\xff\xfd\x06\xff\xfd\x06PING\n", {"\xff\xfb\x06\xff\xfb\x06PONG\r"}, {}}});
}

TEST(Lines, InterruptAndEndOfFileQuit) {
  expect_closed(Broker(), {{"QUIT\nlate\n", {"+OK"}, {}},
                           {"hi\nhalf a li\xff\xf4late\n", {"+OK"}, {"hi"}},
                           {"\xff\xec", {"+OK"}, {}},
                           {"hi\n\x04", {"+OK"}, {"hi"}},
                           {"half a li\xff\xf8\x03", {"+OK"}, {}}});
}

TEST(Lines, AnEndlessSubnegotiationClosesTheConnection) {
  const Broker broker;
  auto listener = chatter(broker);
  LineClient client(broker.endpoint());
  client.send("\xff\xfa\x18" + std::string(300, 'x') + "\xff\xf0late\n");
  EXPECT_THAT(client.read_to_end(), testing::Each(testing::StartsWith("-ERR ")));
  EXPECT_EQ(listener.sync(), Lines{});
}

TEST(Lines, PuttysOpeningWorksCutAtEveryByte) {
  const auto opening =
      "\xff\xfb\x1f\xff\xfb\x20\xff\xfb\x18\xff\xfb\x27\xff\xfd\x01\xff\xfb\x03\xff\xfd\x03"
      "SUBSCRIBE a\r\n"s;
  const auto refusals =
      "\xff\xfe\x1f\xff\xfe\x20\xff\xfe\x18\xff\xfe\x27\xff\xfc\x01\xff\xfe\x03\xff\xfc\x03"s;
  const Broker broker;
  auto publisher = script(broker);
  for (std::size_t cut = 1; cut < opening.size(); ++cut) {
    SCOPED_TRACE(cut);
    LineClient putty(broker.endpoint());
    putty.send(opening.substr(0, cut));
    let_broker_read(broker);
    putty.send(opening.substr(cut));
    EXPECT_EQ(putty.read_bytes(refusals.size()), refusals);
    EXPECT_EQ(code(putty.read_line()), "+OK");
    publisher.send("PUBLISH a x\n");
    EXPECT_EQ(putty.read_line(), "MESSAGE a x\r");
  }
}

TEST(Lines, InRawModeEveryByteButLfIsData) {
  expect_conversations(Broker(),
                       {{"MODE raw\nPUBLISH t x\r\n", {"+OK", "+OK"}, {R"(MESSAGE;escaped t x\r)"}},
                        {"MODE raw quiet\nPUBLISH t x\b\x7f\r\0\xff\xf4\xff\xff\n"s,
                         {},
                         {R"(MESSAGE;escaped t x\x08\x7f\r\x00\xff)"
                          "\xf4"
                          R"(\xff\xff)"}},
                        {"MODE raw\nhello\n\n\x04\nPING\n",
                         {"+OK", "-ERR not-in-room", "-ERR not-in-room", "PONG"},
                         {}}});
}

TEST(Lines, QuietPublishesInOneWriteAreReadLikeAnyOthers) {
  expect_conversations(
      Broker(),
      {{"MODE raw quiet\nPUBLISH t 1\nPUBLISH u 2\nPUBLISH t 3 4\nPUBLISH t..u 5\nPUBLISH t 6\n"
        "PUBLISH t\t7 8\nPUBLISH  t 9\nPUBLISH u 10\nPUBLISH t  11\nPUBLISH * 12\nPING\n",
        {"-ERR bad-topic", "-ERR bad-topic", "PONG"},
        {"MESSAGE t 1", "MESSAGE u 2", "MESSAGE t 3 4", "MESSAGE t 6", "MESSAGE t 7 8",
         "MESSAGE t 9", "MESSAGE u 10", "MESSAGE t  11"}}});
}

TEST(Lines, OnlyPayloadsThatAreNotPlainAreEscaped) {
  expect_conversations(
      Broker(), {{"PUBLISH t C:\\new\ttab é \xe9 \xc2\xa0\n",
                  {"+OK"},
                  {"MESSAGE t C:\\new\ttab é \xe9 \xc2\xa0"}},
                 {"PUBLISH t \x1b[2J\\\t\n", {"+OK"}, {"MESSAGE;escaped t \\x1b[2J\\\\\t"}},
                 {"PUBLISH t \xc2\x9b\n", {"+OK"}, {R"(MESSAGE;escaped t \xc2\x9b)"}},
                 {"PUBLISH;escaped t 1\\n2\\r\\\\\n", {"+OK"}, {R"(MESSAGE;escaped t 1\n2\r\\)"}},
                 {"PUBLISH;escaped t \\x41\\\\\n", {"+OK"}, {R"(MESSAGE t A\)"}},
                 {"SAY;escaped 1\\n+OK\n", {}, {R"(SAY;escaped 1\n+OK)"}},
                 {"PUBLISH;escaped t \\q\nPUBLISH;escaped t \\x4\nPUBLISH;escaped t \\\n",
                  Lines(3, "-ERR syntax"),
                  {}}});
}

TEST(Lines, EveryByteValueTravels) {
  const std::string digits = "0123456789abcdef";
  std::string sent = "PUBLISH;escaped t ";
  std::string expected = "MESSAGE;escaped t ";
  for (std::size_t byte = 0; byte < 256; ++byte) {
    const auto hex = "\\x"s + digits[byte / 16] + digits[byte % 16];
    const bool control = (byte < 0x20 && byte != '\t') || byte == 0x7f || byte == 0xff;
    sent += hex;
    switch (byte) {
      case '\n':
        expected += "\\n";
        break;
      case '\r':
        expected += "\\r";
        break;
      case '\\':
        expected += "\\\\";
        break;
      default:
        expected += control ? hex : std::string(1, static_cast<char>(byte));
    }
  }
  expect_conversations(Broker(), {{sent + "\n", {"+OK"}, {expected}}});
}

TEST(Lines, OtherProtocolsAreTurnedAway) {
  const Lines refusal{"-ERR wrong-protocol"};
  const Lines in_http{"HTTP/1.1 400 Bad Request\r", "Content-Type: text/plain\r",
                      "Connection: close\r", "\r", refusal[0]};
  expect_closed(Broker(),
                {{"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\n\r\nPUBLISH t x\n",
                  in_http,
                  {}},
                 {"GET /index.html HTTP/1.0\n\n", in_http, {}},
                 {"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\nPUBLISH t x\n"s, refusal, {}}});
}

TEST(Lines, TalkAboutHttpIsStillChat) {
  expect_conversations(Broker(), {{"GET well soon\n", {}, {"GET well soon"}},
                                  {"try\nGET / HTTP/1.1\n", {}, {"try", "GET / HTTP/1.1"}}});
}

TEST(Lines, AllThatCameBeforeAHalfCloseIsRunAndAnswered) {
  Conversation thousand{.replies = Lines(1000, "+OK")};
  for (int i = 0; i < 1000; ++i) {
    thousand.sent += "PUBLISH t " + std::to_string(i) + "\n";
    thousand.heard.push_back("MESSAGE t " + std::to_string(i));
  }
  expect_conversations(Broker(), {thousand});
}

TEST(Lines, AllThatCameBeforeAResetIsRun) {
  const Broker broker;
  auto reader = subscriber(broker, "t");
  auto publisher = chatter(broker);
  // With the broker suspended, the lines and the reset are both there when it next looks.
  broker.process().signal(SIGSTOP);
  publisher.send(repeated("PUBLISH t x\n", 1000) + "PUBLISH t end\n");
  publisher.reset();
  broker.process().signal(SIGCONT);
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(reader.read_line(), "MESSAGE t x");
  EXPECT_EQ(reader.read_line(), "MESSAGE t end");
}

}  // namespace
}  // namespace holler::test
