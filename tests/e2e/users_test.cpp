// Logging in, the ways round a permission that must not work, caps and reloads.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/e2e/guarded_broker.h"
#include "tests/e2e/worker.h"
#include "tests/support/frame_client.h"
#include "tests/support/http_client.h"
#include "tests/support/wait.h"

namespace holler::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

std::string shop(const std::string& more = "") {
  return user_table("shop",
                    "publish = ['orders.#', 'room']\nsubscribe = ['orders.#', 'room']\n"
                    "queues = ['billing.#']\n" +
                        more);
}

LineClient logged_in(const GuardedBroker& broker, const std::string& user) {
  LineClient client(broker->endpoint());
  client.run("AUTH " + user + " secret");
  return client;
}

void expect_codes(LineClient& client,
                  std::initializer_list<std::pair<const char*, const char*>> table) {
  for (const auto& [command, expected] : table) {
    EXPECT_EQ(code(client.ask(command)), expected) << command;
  }
}

TEST(Users, NobodyHearsOrSaysAnythingBeforeLoggingIn) {
  const GuardedBroker broker(shop());
  LineClient root = logged_in(broker, "root");
  LineClient stranger(broker->endpoint());
  for (const char* line : {"hello", "SAY hello", "PING", "SUBSCRIBE room", "PUBLISH room x",
                           "STATS", "TOPICS", "QUEUES", "ACK 1", "MODE quiet", "SUBSCRIBE"}) {
    EXPECT_EQ(code(stranger.ask(line)), "-ERR denied") << line;
  }
  root.send("not for strangers\n");
  EXPECT_THAT(root.sync(), IsEmpty());
  EXPECT_EQ(code(stranger.ask("auth shop secret")), "+OK");
  root.send("welcome\n");
  EXPECT_EQ(stranger.read_line(), "welcome");
}

TEST(Users, AWrongLoginTellsNothingAndLogsNoSecret) {
  const GuardedBroker broker(shop());
  LineClient client(broker->endpoint());
  const std::string wrong_password = client.ask("AUTH shop hunter2");
  EXPECT_EQ(code(wrong_password), "-ERR auth");
  EXPECT_EQ(client.ask("AUTH hunter2 secret"), wrong_password);
  EXPECT_THAT(client.ask("AUTH;hunter2 a b"), AllOf(StartsWith("-ERR"), Not(HasSubstr("hunter2"))));
  EXPECT_EQ(code(client.ask("PING")), "-ERR denied");
  broker->process().wait_for_errors("login failed from 127.0.0.1 for an unknown user");
  EXPECT_THAT(broker->log(),
              AllOf(HasSubstr("shop"), Not(HasSubstr("hunter2")), Not(HasSubstr("secret"))));
  LineClient root = logged_in(broker, "root");
  EXPECT_EQ(counter(root, "login_failures"), 2);
}

TEST(Users, AScriptNeedNotWaitForItsLogin) {
  const GuardedBroker broker(user_table("a", "publish = ['t']", kHashOfOther));
  // The second time, the password is known and the answer comes at once.
  for (int round = 0; round < 2; ++round) {
    LineClient client(broker->endpoint());
    client.send(
        "\xEF\xBB\xBF"
        "AUTH  a \tother pass word \r\nMODE raw quiet\n" +
        repeated("PUBLISH t " + std::string(10'000, 'x') + "\n", 20) + "PING\n");
    client.half_close();
    EXPECT_THAT(client.read_to_end(), ElementsAre(StartsWith("+OK"), "PONG"));
  }
}

TEST(Users, AStrangerHasADeadlineAndLittleInput) {
  const GuardedBroker broker(shop(), {"--login-timeout", "1s"});
  LineClient member = logged_in(broker, "shop");
  LineClient talker(broker->endpoint());
  talker.send(std::string(9 * kKiB, 'x'));
  EXPECT_THAT(codes(talker.read_to_end()), ElementsAre("-ERR denied"));
  EXPECT_THAT(codes(LineClient(broker->endpoint()).read_to_end()), ElementsAre("-ERR timeout"));
  EXPECT_THAT(member.sync(), IsEmpty());
}

TEST(Users, AStrangerCannotBuildABacklog) {
  constexpr std::size_t kRequests = 800;  // The answers are more than socket buffers hold.
  const GuardedBroker broker("", {"--max-backlog", "256KiB", "--slow-subscriber", "disconnect"});
  HttpClient stranger(*broker);
  stranger.socket().send(
      repeated("GET /openapi.yaml HTTP/1.1\r\nHost: localhost\r\n\r\n", kRequests));
  stranger.socket().half_close();
  for (std::size_t i = 0; i < kRequests; ++i) ASSERT_GT(stranger.read_answer().body.size(), 16'000);
  EXPECT_TRUE(stranger.socket().at_end());
}

TEST(Users, StrangersCannotCrowdOutAUsersUnfinishedLine) {
  const GuardedBroker broker(shop(), {"--max-memory", "1MiB", "--max-payload", "32KiB"});
  LineClient member = logged_in(broker, "shop");
  member.send("PUBLISH orders.a " + std::string(kKiB, 'x'));
  LineClient root = logged_in(broker, "root");
  ASSERT_TRUE(wait_until([&] { return counter(root, "memory_input") > 0; }));
  std::vector<LineClient> strangers;
  while (strangers.size() < 30) {
    strangers.emplace_back(broker->endpoint()).send(std::string(7 * kKiB, 'x'));
  }
  broker->process().wait_for_errors("memory for unfinished input is full");
  EXPECT_EQ(code(member.ask("")), "+OK");
}

TEST(Users, AFrameClientIsToldWhyItIsNotWelcome) {
  const GuardedBroker broker(shop());
  for (const auto& [login, expected] :
       {std::pair{"", "denied"}, {"user: 'shop' password: 'x'", "auth"}}) {
    FrameClient client(frame_endpoint(*broker));
    client.send(std::string("hello { version: 'holler.v1' ") + login + " }");
    client.send("subscribe { id: 1 subscription: 1 pattern: 'room' }");
    EXPECT_THAT(client.read_to_end(),
                ElementsAre(AllOf(StartsWith("goodbye"), HasSubstr(expected))));
  }
}

TEST(Users, AnonymousRightsHoldUntilALogin) {
  const GuardedBroker broker(shop() + "[anonymous]\nsubscribe = ['news.*']\n");
  LineClient client(broker->endpoint());
  expect_codes(
      client,
      {{"SUBSCRIBE news.*", "+OK"}, {"PUBLISH news.a x", "-ERR denied"}, {"hi", "-ERR denied"}});
  EXPECT_THAT(client.run("AUTH shop secret"), ElementsAre(StartsWith("NOTICE denied news.*")));
  logged_in(broker, "root").run("PUBLISH news.a x");
  EXPECT_THAT(client.sync(), IsEmpty());
}

TEST(Users, ThereIsNoWayRoundByAWiderPattern) {
  const GuardedBroker broker(shop());
  LineClient root = logged_in(broker, "root");
  root.run("KEEP #");
  root.run("QUEUE billing.audit secret.#");
  LineClient client = logged_in(broker, "shop");
  for (const std::string pattern : {"#", "*.new", "#.orders.#", "secret.plans"}) {
    for (const std::string command :
         {"SUBSCRIBE ", "SUBSCRIBE;last=1 ", "SUBSCRIBE;after=0 ", "QUEUE billing.q ",
          "QUEUE;temporary billing.t ", "UNBIND billing.audit "}) {
      EXPECT_EQ(code(client.ask(command + pattern)), "-ERR denied") << command << pattern;
    }
  }
}

TEST(Users, ListingsShowOnlyWhatIsGranted) {
  const GuardedBroker broker(shop());
  LineClient root = logged_in(broker, "root");
  for (const char* command :
       {"SUBSCRIBE secret.a", "SUBSCRIBE orders.a", "QUEUE secret orders.#", "KEEP secret.b",
        "QUEUE billing.a secret.#", "QUEUE billing.a orders.b", "KEEP orders.c"}) {
    root.run(command);
  }
  LineClient client = logged_in(broker, "shop");
  EXPECT_THAT(client.run("TOPICS"), ElementsAre(HasSubstr("orders.a"), HasSubstr("room")));
  EXPECT_THAT(client.run("TOPICS secret.a"), IsEmpty());
  EXPECT_THAT(client.run("QUEUES"),
              ElementsAre(testing::EndsWith("takes orders.b"), HasSubstr("billing.a.dead")));
  EXPECT_THAT(FrameClient(*broker, "user: 'shop' password: 'secret'").ask("list_queues { }"),
              AllOf(HasSubstr("orders.c"), Not(HasSubstr("secret"))));
  EXPECT_EQ(code(client.ask("PEEK secret")), code(client.ask("PEEK missing")));
}

TEST(Users, AResponderMayAnswerOnTheBrokersReplyTopicAlone) {
  const GuardedBroker broker(shop() + user_table("service", "subscribe = ['orders.price']"));
  LineClient service = logged_in(broker, "service");
  service.run("SUBSCRIBE orders.price");
  LineClient client = logged_in(broker, "shop");
  EXPECT_EQ(code(client.ask("PUBLISH;reply=secret.switch orders.price x")), "-ERR denied");
  client.run("PUBLISH;reply=orders.inbox orders.price x");
  EXPECT_EQ(Job(service.read_line()).attributes.at("reply"), "orders.inbox");
  EXPECT_EQ(code(service.ask("PUBLISH orders.inbox 3")), "-ERR denied");

  client.send("REQUEST orders.price tea\n");
  const std::string reply = Job(service.read_line()).attributes.at("reply");
  service.run("PUBLISH " + reply + "0 forged");
  service.run("PUBLISH " + reply + " 3");
  EXPECT_EQ(client.read_line(), "REPLY 3");
}

TEST(Users, OneUsersIdDoesNotSwallowAnothersPublish) {
  const GuardedBroker broker(shop());
  LineClient root = logged_in(broker, "root");
  root.run("QUEUE q orders.#");
  for (const char* user : {"shop", "root", "shop"}) {
    logged_in(broker, user).run("PUBLISH;id=1 orders.a x");
  }
  EXPECT_EQ(root.run("PEEK q").size(), 2);
}

TEST(Users, CapsCountAcrossConnectionsAndReloads) {
  const std::string capped = shop("max_connections = 2\nmax_subscriptions = 2");
  GuardedBroker broker(capped);
  LineClient first = logged_in(broker, "shop");
  LineClient second = logged_in(broker, "shop");
  first.run("SUBSCRIBE orders.a");
  second.run("SUBSCRIBE orders.b");
  broker.reload(capped);
  LineClient third(broker->endpoint());
  EXPECT_EQ(code(third.ask("AUTH shop secret")), "-ERR limit");
  expect_codes(second, {{"SUBSCRIBE orders.c", "-ERR limit"},
                        {"UNSUBSCRIBE orders.b", "+OK"},
                        {"SUBSCRIBE orders.c", "+OK"},
                        {"AUTH shop secret", "+OK"}});
  first.send("QUIT\n");
  first.read_to_end();
  expect_codes(third, {{"AUTH shop secret", "+OK"},
                       {"SUBSCRIBE orders.d", "+OK"},
                       {"SUBSCRIBE orders.e", "-ERR limit"}});
}

TEST(Users, ThreadsThatRaceForTheLastSubscriptionsDoNotPassTheCap) {
  constexpr int kCap = 500;
  const GuardedBroker broker(shop("max_subscriptions = " + std::to_string(kCap)));
  std::vector<LineClient> clients;
  while (clients.size() < kMostThreads) clients.push_back(logged_in(broker, "shop"));
  std::string commands;
  for (int i = 0; i < kCap; ++i) commands += "SUBSCRIBE orders." + std::to_string(i) + "\n";
  for (LineClient& client : clients) client.send(commands);
  std::ptrdiff_t granted = 0;
  for (LineClient& client : clients) granted += std::ranges::count(codes(client.sync()), "+OK");
  EXPECT_EQ(granted, kCap);
}

TEST(Users, AReloadTakesAwayOnlyWhatIsNoLongerGranted) {
  GuardedBroker broker(shop() + user_table("gone", "") + user_table("changed", ""));
  LineClient gone = logged_in(broker, "gone");
  LineClient changed = logged_in(broker, "changed");
  LineClient client = logged_in(broker, "shop");
  for (const char* command : {"SUBSCRIBE orders.a", "SUBSCRIBE orders.b",
                              "QUEUE billing.q orders.b", "CONSUME billing.q"}) {
    client.run(command);
  }
  FrameClient frames(*broker, "user: 'shop' password: 'secret'");
  frames.subscribe(7, "orders.b");

  broker.reload(user_table("shop", "subscribe = ['orders.a', 'room']") +
                user_table("changed", "", kHashOfOther));
  EXPECT_THAT(codes(gone.read_to_end()), ElementsAre("-ERR auth"));
  EXPECT_THAT(codes(changed.read_to_end()), ElementsAre("-ERR auth"));
  // They come from different threads.
  const Lines notices{client.read_line(), client.read_line()};
  EXPECT_THAT(notices, testing::UnorderedElementsAre(StartsWith("NOTICE denied orders.b"),
                                                     StartsWith("NOTICE denied billing.q")));
  EXPECT_EQ(describe(frames.read()),
            R"(delivery { subscription: 7 ended: true error { code: "denied" } })");
  EXPECT_EQ(code(LineClient(broker->endpoint()).ask("AUTH changed secret")), "-ERR auth");

  LineClient root = logged_in(broker, "root");
  root.run("PUBLISH orders.b hidden");
  root.run("PUBLISH orders.a shown");
  EXPECT_EQ(client.read_line(), "MESSAGE orders.a shown");
  EXPECT_EQ(code(client.ask("PUBLISH orders.a x")), "-ERR denied");
  EXPECT_THAT(frames.sync(), IsEmpty());
}

}  // namespace
}  // namespace holler::test
