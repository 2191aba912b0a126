// Topics, patterns, headers, and request and reply.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "tests/e2e/conversation.h"

namespace holler::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// The attributes of a line, sorted, because they may come in any order.
Lines attributes(const std::string& line) {
  std::istringstream head(line.substr(0, line.find(' ')));
  Lines found;
  for (std::string part; std::getline(head, part, ';');) found.push_back(part);
  found.erase(found.begin());
  std::ranges::sort(found);
  return found;
}

// Reads a request, and returns the topic to answer on.
std::string take_request(LineClient& responder) {
  const auto line = responder.read_line();
  EXPECT_THAT(line, StartsWith("MESSAGE;reply=_"));
  return attributes(line).at(0).substr(std::string("reply=").size());
}

TEST(Routing, PatternsMatchWords) {
  struct Case {
    std::string pattern;
    Lines topics;
  };
  const Lines all{"a", "A", "b", "a.b", "a.c", "a.b.c", "é.b"};
  const Broker broker;
  auto publisher = chatter(broker);
  for (const auto& [pattern, topics] : std::vector<Case>{{"a", {"a"}},
                                                         {"*", {"a", "A", "b"}},
                                                         {"a.*", {"a.b", "a.c"}},
                                                         {"*.b", {"a.b", "é.b"}},
                                                         {"a.#", {"a", "a.b", "a.c", "a.b.c"}},
                                                         {"a.#.c", {"a.c", "a.b.c"}},
                                                         {"a.*.#", {"a.b", "a.c", "a.b.c"}},
                                                         {"#.#", all}}) {
    auto reader = subscriber(broker, pattern);
    for (const auto& topic : all) publisher.run("PUBLISH " + topic + " x");
    Lines expected;
    for (const auto& topic : topics) expected.push_back("MESSAGE " + topic + " x");
    EXPECT_EQ(reader.sync(), expected) << pattern;
  }
}

TEST(Routing, MatchingIsNotExponential) {
  const auto pattern = repeated("#.a.", 40) + "b";
  const auto topic = repeated("a.", 120) + "c";
  expect_conversations(Broker(), {{"SUBSCRIBE " + pattern + "\nPUBLISH " + topic + " x\n",
                                   {"+OK", "+OK"},
                                   {"MESSAGE " + topic + " x"}}});
}

TEST(Routing, BadTopicsAreRefused) {
  const Broker broker;
  const std::string longest(255, 'a');
  for (const auto& topic :
       Lines{"a..b", ".a", "a.", "news*", "a#", "a\x01z", "a\xc2\x9b", "caf\xe9", longest + "a"}) {
    expect_conversations(broker, {{"SUBSCRIBE " + topic + "\n", {"-ERR bad-topic"}, {}},
                                  {"PUBLISH " + topic + " x\n", {"-ERR bad-topic"}, {}}});
  }
  expect_conversations(
      broker, {{"PUBLISH a.* x\nPUBLISH # x\nREQUEST * x\nPUBLISH;reply=a..b t x\n",
                Lines(4, "-ERR bad-topic"),
                {}},
               {"SUBSCRIBE _a\nSUBSCRIBE _a.#\nSUBSCRIBE a.>\n", Lines(3, "-ERR bad-topic"), {}},
               {"PUBLISH _nobody x\n", {"+OK"}, {}},
               {"PUBLISH " + longest + " x\n", {"+OK"}, {"MESSAGE " + longest + " x"}}});
  EXPECT_THAT(chatter(broker).ask("SUBSCRIBE news*"), HasSubstr("news.*"));
  EXPECT_THAT(chatter(broker).ask("SUBSCRIBE news.>"), HasSubstr("news.#"));
}

TEST(Routing, ThePayloadIsAllAfterOneBlank) {
  expect_conversations(Broker(),
                       {{"PUBLISH  \t t\t two  words \n", {"+OK"}, {"MESSAGE t  two  words "}},
                        {"PUBLISH t\nPUBLISH t \n", {"+OK", "+OK"}, {"MESSAGE t ", "MESSAGE t "}}});
}

TEST(Routing, AConnectionGetsOneCopyEvenOfItsOwnMessages) {
  const Broker broker;
  auto client = subscriber(broker, "a.b");
  for (const std::string pattern : {"a.b", "a.*", "#"}) client.run("SUBSCRIBE " + pattern);
  for (const std::string pattern : {"a.b", "a.*", "#"}) {
    client.send("PUBLISH a.b x\n");
    EXPECT_EQ(client.sync(), Lines{"MESSAGE a.b x"}) << "before leaving " << pattern;
    client.run("UNSUBSCRIBE " + pattern);
  }
  client.send("PUBLISH a.b x\n");
  EXPECT_EQ(client.sync(), Lines{});
  EXPECT_EQ(code(client.ask("UNSUBSCRIBE a.b")), "-ERR not-subscribed");
}

TEST(Routing, ASubscriptionHoldsFromItsAnswerToTheAnswerThatEndsIt) {
  const Broker broker;
  auto reader = script(broker);
  std::vector<LineClient> publishers;
  while (publishers.size() < kMostThreads) publishers.push_back(chatter(broker));
  for (int round = 0; round < 50; ++round) {
    for (auto& publisher : publishers) {
      ASSERT_EQ(reader.run("SUBSCRIBE t"), Lines{});
      publisher.run("PUBLISH t during");
      ASSERT_EQ(reader.run("UNSUBSCRIBE t"), Lines{"MESSAGE t during"});
      publisher.run("PUBLISH t after");
    }
  }
}

TEST(Routing, HeadersAndTheReplyTopicArePassedOn) {
  const Broker broker;
  auto reader = subscriber(broker, "t");
  chatter(broker).run(
      "PUBLISH;h.type=text/plain;reply=answers.1;h.Note=a%20b%3B%0a%41~;escaped t 1\\n2");
  const auto line = reader.read_line();
  EXPECT_THAT(line, testing::EndsWith(" t 1\\n2"));
  EXPECT_THAT(
      attributes(line),
      testing::ElementsAre("escaped", testing::MatchesRegex("h.Note=a%20b%3[Bb]%0[Aa]A~"),
                           testing::MatchesRegex("h.type=text%2[Ff]plain"), "reply=answers.1"));
}

TEST(Request, IsAnsweredByTheFirstReply) {
  const Broker broker;
  auto responder = subscriber(broker, "quote");
  auto eavesdropper = subscriber(broker, "#");
  auto requester = chatter(broker);
  requester.send("REQUEST;timeout=1m quote AAPL\nREQUEST;timeout=1m quote MSFT\nPING\n");
  requester.half_close();

  const auto first = take_request(responder);
  responder.send("PUBLISH " + first + " 101\nPUBLISH " + first + " late\n");
  const auto second = take_request(responder);
  responder.send("PUBLISH " + first + " later\nPUBLISH;escaped " + second + " 1\\n2\n");

  EXPECT_NE(first, second);
  EXPECT_EQ(requester.read_to_end(), (Lines{"REPLY 101", "REPLY;escaped 1\\n2", "PONG"}));
  EXPECT_EQ(responder.sync(), Lines{});
  EXPECT_EQ(eavesdropper.sync(), (Lines{"MESSAGE;reply=" + first + " quote AAPL",
                                        "MESSAGE;reply=" + second + " quote MSFT"}));
}

TEST(Request, HoldsUpLaterCommandsButNotDeliveries) {
  const Broker broker;
  auto responder = subscriber(broker, "quote");
  auto requester = subscriber(broker, "news");
  requester.send("REQUEST;timeout=1m quote x\nPING\nPUBLISH quote later\n");
  const auto reply_topic = take_request(responder);
  responder.send("PUBLISH news flash\n");
  EXPECT_EQ(requester.read_line(), "MESSAGE news flash");
  EXPECT_EQ(code(responder.ask("SUBSCRIBE " + reply_topic)), "-ERR bad-topic");

  responder.send("PUBLISH " + reply_topic + "\n");
  EXPECT_EQ(requester.read_line(), "REPLY ");
  EXPECT_EQ(requester.read_line(), "PONG");
  EXPECT_EQ(responder.read_line(), "MESSAGE quote later");
}

TEST(Request, FailsWithoutAResponderOrAReply) {
  const Broker broker;
  auto requester = subscriber(broker, "quote");
  requester.send("REQUEST;timeout=1d other x\nREQUEST;timeout=2h quote x\n");
  EXPECT_THAT(codes(requester.sync()), testing::Contains("-ERR no-responders").Times(2));
  requester.run("UNSUBSCRIBE quote");

  auto responder = subscriber(broker, "quote");
  EXPECT_EQ(code(requester.ask("REQUEST;timeout=50ms quote x")), "-ERR timeout");
  responder.send("PUBLISH " + take_request(responder) + " late\n");
  EXPECT_EQ(responder.sync(), Lines{});
  EXPECT_EQ(requester.sync(), Lines{});
}

TEST(Request, EndsAtCtrlC) {
  const Broker broker;
  auto responder = subscriber(broker, "quote");
  auto requester = chatter(broker);
  requester.send("REQUEST;timeout=1h quote x\r\n");
  const auto reply_topic = take_request(responder);
  requester.send("\xff\xf4");
  EXPECT_EQ(codes(requester.read_to_end()), (Lines{"-ERR timeout", "+OK"}));
  responder.send("PUBLISH " + reply_topic + " to nobody\n");
  EXPECT_EQ(responder.sync(), Lines{});
}

}  // namespace
}  // namespace holler::test
