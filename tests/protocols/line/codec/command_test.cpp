#include "broker/protocols/line/codec/command.h"

#include <gmock/gmock.h>

#include "broker/core/message/message.h"
#include "broker/protocols/line/codec/length_checker.h"
#include "broker/protocols/line/codec/protocol_sniffer.h"

namespace holler::line {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using ::testing::HasSubstr;
using ::testing::Not;

Command parsed(std::string_view line) {
  Command command;
  const core::Refusal refusal = parse_command(line, command);
  EXPECT_FALSE(refusal) << line << ": " << refusal->text;
  return command;
}

std::string error_of(std::string_view line) {
  Command command;
  const core::Refusal refusal = parse_command(line, command);
  return refusal ? std::string(core::name(refusal->code)) + " " + refusal->text : "none";
}

TEST(Command, OrdinaryTalkIsChat) {
  for (const auto* line :
       {"", "  ", "help me please", "help me", "subscribe to my channel", "subscribe", "+1", "/",
        "/usr/bin is full", "ping me later", "ping;", "say hi", "Stats are down", "HELP!",
        "queue x", "publisher x", "Quit your job", "  indented"}) {
    const Command command = parsed(line);
    EXPECT_EQ(command.verb, Verb::kChat) << line;
    EXPECT_EQ(command.payload, line);
  }
}

TEST(Command, IsCapitalsSlashedOrUnmistakable) {
  for (const auto& [line, verb] : {std::pair{" \tPING ", Verb::kPing},
                                   {"/PiNg", Verb::kPing},
                                   {"quit", Verb::kQuit},
                                   {"help", Verb::kHelp},
                                   {"help Publish", Verb::kHelp},
                                   {"subscribe  a.* ", Verb::kSubscribe},
                                   {"publish the report", Verb::kPublish},
                                   {"/publish;h.type=text/plain a b", Verb::kPublish}}) {
    EXPECT_EQ(parsed(line).verb, verb) << line;
  }
}

TEST(Command, MixedCaseIsAmbiguous) {
  for (const auto* line : {"Publish the report", "Ping", "Subscribe a", "Help ping", "Auth a b"}) {
    EXPECT_THAT(error_of(line), testing::StartsWith("ambiguous")) << line;
  }
}

TEST(Command, AMalformedOneGetsTheUsageAndAHint) {
  for (const auto* line : {"PING me",
                           "SUBSCRIBE",
                           "SUBSCRIBE a b",
                           "PUBLISH",
                           "publish",
                           "/nope",
                           "PUBLISH;nope a b",
                           "PUBLISH; a b",
                           "PUBLISH;h.a=%g0 a b",
                           "MODE",
                           "PUBLISH;timeout=1s a b",
                           "REQUEST;reply=x a b",
                           "REQUEST;timeout=5 a b",
                           "SUBSCRIBE;escaped a",
                           "PUBLISH;reply=a;reply=b a",
                           "QUEUE a",
                           "MODE\u00A0raw",
                           "auth\u00A0me\u00A0secret",
                           "QUEUE;max=many a b",
                           "NACK;dead=1 7",
                           "PEEK a 1 2",
                           "PUBLISH;key= a b"}) {
    EXPECT_THAT(error_of(line), testing::AllOf(testing::StartsWith("syntax"), HasSubstr("SAY")))
        << line;
  }
}

TEST(Command, AnAttributeAmongTheArgumentsIsShownItsPlace) {
  EXPECT_THAT(error_of("QUEUE q t attempts=3"), HasSubstr(R"("QUEUE;attempts=3")"));
  EXPECT_THAT(error_of("QUEUE max=5 q t memory"), HasSubstr(R"("QUEUE;max=5;memory")"));
  EXPECT_THAT(error_of("SUBSCRIBE a last=1"), HasSubstr(R"("SUBSCRIBE;last=1")"));
  EXPECT_THAT(error_of("QUEUE q t colour=red"), HasSubstr("too many words"));
  EXPECT_THAT(error_of("/SET q attempts=3"), HasSubstr(R"("/SET;attempts=3")"));
  EXPECT_THAT(error_of("PUBLISH ;delay=5s;outcome t x"),
              HasSubstr(R"("PUBLISH;delay=5s;outcome")"));
}

TEST(Command, ErrorsRepeatNoSecret) {
  for (const auto* line :
       {"auth;hunter2 me", "Auth me hunter2", "Publish t hunter2", "PUBLISH;x=hunter2 t hunter2"}) {
    EXPECT_THAT(error_of(line), testing::AllOf(Not("none"), Not(HasSubstr("hunter2"))));
  }
}

TEST(Command, APayloadIsAllThatFollowsOneBlank) {
  EXPECT_EQ(parsed("PUBLISH \t t  a b ").payload, " a b ");
  EXPECT_EQ(parsed("PUBLISH t\tx").payload, "x");
  EXPECT_EQ(parsed("PUBLISH t").payload, "");
  EXPECT_EQ(parsed("SAY  PING").payload, " PING");
}

TEST(Command, DecodesAttributes) {
  const Command command = parsed("PUBLISH;ESCAPED;h.A%20b=%00%3b=;reply=r.1 t x");
  std::string_view headers = command.headers;
  EXPECT_THAT(core::take_header(headers), testing::FieldsAre("A b", "\0;="sv));
  EXPECT_EQ(command.reply(), "r.1");
  EXPECT_TRUE(command.escaped);
  EXPECT_EQ(parsed("REQUEST;timeout=250ms t").attributes->timeout, 250ms);
}

TEST(LengthChecker, AdmitsTheLimitAndRefusesSoonAfter) {
  constexpr std::size_t kLimit = 1000;
  for (const auto& [head, unit] : {std::pair{"", "x"},
                                   {"PUBLISH t ", "x"},
                                   {"PUBLISH;escaped t ", "x"},
                                   {"PUBLISH;escaped t ", "\\n"},
                                   {"SAY;escaped ", "\\x00"}}) {
    LengthChecker checker;
    std::string line = head;
    std::size_t units = 0;
    for (bool fits = true; fits && units < 2 * kLimit; ++units) {
      for (const char c : std::string_view(unit)) fits &= checker.fits(line += c, kLimit);
    }
    EXPECT_GT(units, kLimit) << head << unit;
    EXPECT_LE(units, kLimit + 4) << head << unit;
  }
}

TEST(ProtocolSniffer, RecognisesOtherProtocols) {
  for (const auto* line :
       {"GET / HTTP/1.1", "PRI * HTTP/2.0", "CONNECT a:1 HTTP/1.1", "post http://a/ http/1.0"}) {
    EXPECT_EQ(ProtocolSniffer().check_line(line), "HTTP") << line;
  }
  for (const auto* line :
       {"PUBLISH t HTTP/1.1", "I like HTTP/2", "GET / HTTP/1.1 is what I sent"}) {
    EXPECT_EQ(ProtocolSniffer().check_line(line), std::nullopt) << line;
  }
  ProtocolSniffer sniffer;
  EXPECT_EQ(sniffer.check_bytes("\x16"), std::nullopt);
  EXPECT_EQ(sniffer.check_bytes("\x03\x01"), "TLS");
  EXPECT_EQ(ProtocolSniffer().check_bytes("AMQP\0\0\x09\x01"sv), "AMQP");
  EXPECT_EQ(ProtocolSniffer().check_bytes("\r\n\r\n\0\r\n"sv), ProtocolSniffer::kProxy);
  EXPECT_EQ(ProtocolSniffer().check_bytes("AMQ\n\0"sv), std::nullopt);
  EXPECT_EQ(ProtocolSniffer().check_bytes("AMQP is next\n"), std::nullopt);
}

}  // namespace
}  // namespace holler::line
