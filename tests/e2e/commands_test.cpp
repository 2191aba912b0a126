// What is a command and what is chat, the room, and the commands that route nothing.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/e2e/conversation.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::StartsWith;

Conversation chat(const std::string& text) { return {.sent = text + "\n", .heard = {text}}; }

Conversation answered(const std::string& line, const std::string& reply) {
  return {.sent = line + "\n", .replies = {reply}};
}

Conversation said(const std::string& text) {
  return {.sent = "SAY " + text + "\n", .heard = {"SAY " + text}};
}

TEST(Commands, AreKnownByTheirSpelling) {
  expect_conversations(Broker(), {answered("PING", "PONG"),
                                  answered(" \tPING ", "PONG"),
                                  answered("/ping", "PONG"),
                                  answered("/PiNg", "PONG"),
                                  answered("ping", "PONG"),
                                  answered("quit", "+OK"),
                                  answered("SUBSCRIBE \t a ", "+OK"),
                                  answered("subscribe a", "+OK"),
                                  answered("unsubscribe a", "-ERR not-subscribed"),
                                  answered("CLIENT billing", "+OK"),
                                  {"publish the report\n", {"+OK"}, {"MESSAGE the report"}},
                                  {"/Publish;h.a=b t x\n", {"+OK"}, {"MESSAGE;h.a=b t x"}}});
}

TEST(Commands, EverythingElseIsChat) {
  expect_conversations(
      Broker(), {chat("hello everyone"), chat(""), chat("  spaces kept\t "), chat("help me please"),
                 chat("help me"), chat("subscribe to my channel"), chat("subscribe"),
                 chat("ping me later"), chat("quit it"), chat("/usr/bin is full"), chat("+1"),
                 chat("stats"), chat("say hello"), chat("request a thing"), chat("Help me please"),
                 chat("PINGS"), chat("HELLO THERE"), chat("publisher wanted"), chat("grüße 😀")});
}

TEST(Commands, MixedCaseIsAmbiguous) {
  const Broker broker;
  for (const auto* line : {"Publish the report", "Subscribe a", "Unsubscribe a", "Ping", "Quit",
                           "Help", "Auth me pw"}) {
    expect_conversations(broker, {answered(line, "-ERR ambiguous")});
  }
  EXPECT_THAT(chatter(broker).ask("Publish the report"),
              AllOf(HasSubstr("PUBLISH"), HasSubstr("SAY")));
}

TEST(Commands, MalformedOnesAreRefusedAndTheConnectionGoesOn) {
  const Broker broker;
  for (const std::string line : {"SUBSCRIBE",
                                 "SUBSCRIBE a b",
                                 "UNSUBSCRIBE",
                                 "PUBLISH",
                                 "publish",
                                 "REQUEST",
                                 "PING me",
                                 "QUIT now",
                                 "CLIENT",
                                 "MODE",
                                 "MODE loud",
                                 "STATS a",
                                 "TOPICS a b",
                                 "/dance",
                                 "PUBLISH;colour=red t x",
                                 "PING;x",
                                 "PUBLISH;h.a=%zz t x",
                                 "PUBLISH;timeout=1s t x",
                                 "REQUEST;timeout=soon t x",
                                 "REQUEST;timeout=5 t x"}) {
    expect_conversations(broker, {{line + "\nPING\n", {"-ERR syntax", "PONG"}, {}}});
  }
  EXPECT_THAT(chatter(broker).ask("SUBSCRIBE"), AllOf(HasSubstr("SUBSCRIBE"), HasSubstr("SAY")));
}

TEST(Commands, AuthIsRefusedAndNeverChatted) {
  expect_conversations(Broker(), {answered("AUTH ann secret", "-ERR auth"),
                                  answered("auth ann secret", "-ERR auth")});
}

TEST(Commands, EachGetsOneFinalLineInOrder) {
  expect_conversations(
      Broker(), {{"SUBSCRIBE a\nPING\nhi\nUNSUBSCRIBE b\nSAY ho\nUNSUBSCRIBE a\nPING\nQUIT\nPING\n",
                  {"+OK", "PONG", "-ERR not-subscribed", "+OK", "PONG", "+OK"},
                  {"hi", "ho"}},
                 {"MODE quiet\nPUBLISH t 1\nPUBLISH * 2\nSUBSCRIBE a\nMODE verbose\nPUBLISH t 3\n",
                  {"-ERR bad-topic", "+OK", "+OK", "+OK"},
                  {"MESSAGE t 1", "MESSAGE t 3"}}});
}

TEST(Commands, HelpCoversEveryVerb) {
  const Broker broker;
  auto client = chatter(broker);
  const auto overview = client.run("help");
  EXPECT_THAT(overview, Each(StartsWith("+INFO")));
  for (const std::string verb : {"SUBSCRIBE", "UNSUBSCRIBE", "PUBLISH", "SAY", "REQUEST", "MODE",
                                 "PING", "CLIENT", "TOPICS", "STATS", "HELP", "QUIT"}) {
    EXPECT_THAT(overview, Contains(HasSubstr(verb)));
    EXPECT_THAT(client.run("help " + verb),
                AllOf(Each(StartsWith("+INFO")), Contains(HasSubstr(verb))));
  }
  EXPECT_EQ(client.run("HELP publish"), client.run("HELP PUBLISH"));
}

TEST(Commands, TopicsListsPatternsWithTheirCounts) {
  const Broker broker;
  auto first = subscriber(broker, "orders.new");
  auto second = subscriber(broker, "orders.new");
  second.run("SUBSCRIBE orders.*");
  second.run("SUBSCRIBE alerts");
  auto client = chatter(broker);
  EXPECT_EQ(client.run("TOPICS"),
            (Lines{"+INFO alerts 1", "+INFO orders.* 1", "+INFO orders.new 2", "+INFO room 1"}));
  EXPECT_EQ(client.run("TOPICS orders.#"), (Lines{"+INFO orders.* 1", "+INFO orders.new 2"}));
  EXPECT_EQ(client.run("TOPICS orders.old"), Lines{"+INFO orders.* 1"});
  EXPECT_EQ(code(client.ask("TOPICS a..b")), "-ERR bad-topic");

  second.reset();
  const Lines remaining{"+INFO orders.new 1", "+INFO room 1"};
  EXPECT_TRUE(wait_until([&] { return client.run("TOPICS") == remaining; }));
}

TEST(Commands, StatsCountsWhatHappened) {
  const Broker broker;
  auto client = script(broker);
  auto first = subscriber(broker, "t");
  auto second = subscriber(broker, "t");
  chatter(broker).close();
  client.send(repeated("PUBLISH t " + std::string(1000, 'x') + "\n", 5));

  const Lines expected{"+INFO connections 3",       "+INFO connections_total 4",
                       "+INFO subscriptions 2",     "+INFO messages_in 5",
                       "+INFO messages_out 10",     "+INFO slow_consumers 0",
                       "+INFO paused_publishers 0", "+INFO memory_backlog 0"};
  const auto matcher = testing::IsSupersetOf(expected);
  EXPECT_TRUE(wait_until([&] { return testing::Value(client.run("STATS"), matcher); }))
      << testing::PrintToString(client.run("STATS"));
  EXPECT_TRUE(wait_until([&] {
    return counter(client, "bytes_in") >= 5000 && counter(client, "bytes_out") >= 10000 &&
           counter(client, "uptime_seconds") >= 1;
  }));
}

TEST(Room, ChatGoesToEveryoneButItsSender) {
  const Broker broker;
  auto ann = chatter(broker);
  auto bob = chatter(broker);
  auto cat = chatter(broker);
  auto wildcard = subscriber(broker, "#");
  wildcard.run("SUBSCRIBE *");
  wildcard.run("SUBSCRIBE room.#");

  ann.send("hello\n");
  EXPECT_EQ(bob.read_line(), "hello");
  EXPECT_EQ(cat.read_line(), "hello");
  bob.send("hi!\n");
  EXPECT_EQ(ann.read_line(), "hi!");
  EXPECT_EQ(cat.read_line(), "hi!");
  for (auto* client : {&ann, &bob, &cat, &wildcard}) EXPECT_EQ(client->sync(), Lines{});
}

TEST(Room, ChatCannotPoseAsTheBroker) {
  expect_conversations(Broker(), {said("+OK"),
                                  said("-ERR limit"),
                                  said("+INFO a 1"),
                                  said("MESSAGE t x"),
                                  said("JOB;id=1 t x"),
                                  said("PONG"),
                                  said("REPLY 1"),
                                  said("NOTICE gap"),
                                  said("SAY hi"),
                                  said(" \t+OK"),
                                  {"PONG!\n", {}, {"SAY PONG!"}},
                                  {"PUBLISH room MESSAGE t x\n", {"+OK"}, {"SAY MESSAGE t x"}},
                                  {"\x1b[2J\n", {}, {R"(SAY;escaped \x1b[2J)"}},
                                  {"SAY PUBLISH t x\n", {}, {"PUBLISH t x"}},
                                  chat("MESSAGES are fun"),
                                  chat("+OKAY"),
                                  chat("pong")});
}

TEST(Room, CanBeLeftAndJoinedAgain) {
  const Broker broker;
  expect_conversations(
      broker, {{"UNSUBSCRIBE room\nhello\nSAY hello\n\n",
                {"+OK", "-ERR not-in-room", "-ERR not-in-room"},
                {}},
               {"UNSUBSCRIBE room\nPUBLISH room from outside\n", {"+OK", "+OK"}, {"from outside"}},
               {"MODE raw\nSUBSCRIBE room\nback\n", {"+OK", "+OK"}, {"back"}}});
  auto speaker = chatter(broker);
  auto listener = chatter(broker);
  listener.run("UNSUBSCRIBE room");
  speaker.run("PUBLISH room missed");
  EXPECT_EQ(listener.sync(), Lines{});
  listener.run("SUBSCRIBE room");
  speaker.send("heard\n");
  EXPECT_EQ(listener.read_line(), "heard");
}

}  // namespace
}  // namespace holler::test
