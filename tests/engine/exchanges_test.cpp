#include <random>

#include "broker/core/topic/topic.h"
#include "broker/engine/api/limits.h"
#include "broker/engine/api/names.h"
#include "broker/engine/api/permissions.h"
#include "tests/engine/exchange_fixture.h"

namespace holler::engine {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class ExchangesTest : public ExchangeFixture {
 protected:
  void bind(const std::string& source, const std::string& queue, std::string key = "",
            Fields arguments = {}) {
    expect(1, AmqpQueue{.name = queue, .passive = run(1, Peek{queue}) == "ok"});
    expect(1, Bind{source, queue, false, std::move(key), std::move(arguments)});
  }
  void link(std::string source, std::string destination, std::string key = "") {
    expect(1, Bind{std::move(source), std::move(destination), true, std::move(key)});
  }
  void log_in(core::ClientId client, core::Rights rights) {
    users[client] = std::make_shared<core::User>(core::User{"someone", "", std::move(rights)});
  }
  // With the checks that a shard makes first.
  std::string as(core::ClientId client, Given command) {
    return permit(users.at(client).get(), command.command) ? "denied"
                                                           : run(client, std::move(command));
  }

  // AMQP's rule, word by word.
  static bool topic_matches(std::span<const std::string> pattern,
                            std::span<const std::string> key) {
    if (pattern.empty()) return key.empty();
    if (pattern[0] == "#" && topic_matches(pattern.subspan(1), key)) return true;
    if (key.empty() || (pattern[0] != "#" && pattern[0] != "*" && pattern[0] != key[0])) {
      return false;
    }
    return topic_matches(pattern.subspan(pattern[0] == "#" ? 0 : 1), key.subspan(1));
  }
};

TEST_F(ExchangesTest, DirectAndFanoutRouteOnceToEachQueue) {
  bind("amq.direct", "a", "k");
  bind("amq.direct", "b", "l");
  bind("amq.fanout", "a", "1");
  bind("amq.fanout", "a", "2");
  bind("amq.fanout", "b");
  expect(1, to("amq.direct", "k", "direct"));
  expect(1, to("amq.fanout", "any key", "fanout"));
  ToExchanges copied = to("amq.direct", "l", "copied");
  copied.entries[0].extra_keys = {"k", "l"};
  expect(1, copied);
  EXPECT_THAT(drain("a"), ElementsAre("direct", "fanout", "copied"));
  EXPECT_THAT(drain("b"), ElementsAre("fanout", "copied"));
  EXPECT_EQ(last["fanout"].message.exchange(), "amq.fanout");
  EXPECT_EQ(last["fanout"].message.routing_key(), "any key");
  EXPECT_EQ(last["fanout"].message.topic, "any%20key");
}

TEST_F(ExchangesTest, TopicsMatchByAmqpsRulesWhateverTheWords) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  const Strings words = {"a", "a", "b", "*", "#", "#", "", "_x", "a b", "a*"};
  const auto make = [&] {
    Strings list(random() % 4);
    std::string text;
    for (std::string& word : list) text += "." + (word = words[random() % words.size()]);
    if (text.size() <= 1) return std::pair(Strings(), std::string());
    return std::pair(list, text.substr(1));
  };
  expect(1, AmqpExchange{"own", {Kind::kTopic}});
  std::vector<std::pair<Strings, std::string>> bound(40);
  for (std::size_t at = 0; at < bound.size(); ++at) {
    bound[at] = make();
    const std::string name = std::to_string(at);
    bind("own", name, bound[at].second);
    bind("amq.topic", name, bound[at].second);
    expect(2, Consume{.name = name, .tag = static_cast<core::Tag>(at), .no_ack = true});
  }
  std::size_t matched = 0;
  for (int round = 0; round < 400; ++round) {
    const auto [key_words, key] = make();
    expect(1, to(round % 2 == 0 ? "own" : "amq.topic", key));
    std::vector<std::size_t> expected;
    for (std::size_t at = 0; at < bound.size(); ++at) {
      if (topic_matches(bound[at].first, key_words)) expected.push_back(at);
    }
    std::vector<std::size_t> reached;
    for (const auto& [client, job] : std::exchange(deliveries, {})) {
      reached.push_back(job.tag);
      EXPECT_FALSE(core::check_topic(job.message.topic)) << job.message.topic;
    }
    ASSERT_THAT(reached, testing::UnorderedElementsAreArray(expected)) << round << ": " << key;
    matched += reached.size();
  }
  EXPECT_GT(matched, 400);
}

TEST_F(ExchangesTest, HeadersMatchAllOrAny) {
  bind("amq.headers", "all", "", {{"b", "2"}, {"a", "1"}, {"x-skip", "1"}});
  bind("amq.headers", "any", "", {{"x-match", "any"}, {"a", "1"}, {"b", "2"}});
  bind("amq.headers", "there", "", {{"b", std::nullopt}});
  bind("amq.headers", "with-x", "", {{"x-match", "all-with-x"}, {"x-skip", "1"}});
  bind("amq.headers", "nothing", "", {{"x-match", "any"}});
  expect(1, Bind{"amq.headers", "all", false, "", {{"x-match", "most"}}}, "syntax");
  for (const std::string_view pairs : {"a1b2", "a1", "b3", "c1"}) {
    ToExchanges command = to("amq.headers", "", std::string(pairs));
    for (std::size_t at = 0; at < pairs.size(); at += 2) {
      core::append_header(command.entries[0].message.headers,
                          {pairs.substr(at, 1), pairs.substr(at + 1, 1)});
    }
    expect(1, command);
  }
  EXPECT_THAT(drain("all"), ElementsAre("a1b2"));
  EXPECT_THAT(drain("any"), ElementsAre("a1b2", "a1"));
  EXPECT_THAT(drain("there"), ElementsAre("a1b2", "b3"));
  EXPECT_THAT(drain("with-x"), IsEmpty());
  EXPECT_THAT(drain("nothing"), IsEmpty());

  bind("amq.match", "all", "", {{"x-b", "2"}, {"x-a", "1"}});
  expect(1, Bind{"amq.match", "all", false, "", {{"x-a", "1"}, {"x-b", "2"}}, /*remove=*/true});
  expect(1, to("amq.match", ""));
  EXPECT_THAT(drain("all"), IsEmpty());
}

TEST_F(ExchangesTest, ExchangesLeadToAndFromTheTopicsWithoutLoops) {
  expect(1, AmqpExchange{"hub", {Kind::kFanout}});
  link("amq.topic", "hub", "orders.*");
  link("hub", "amq.topic");
  link("hub", "hub");
  bind("hub", "q");
  bind("amq.topic", "q", "#");
  EXPECT_EQ(patterns["orders.*"], 1);
  expect(1, ToTopic{{"orders.new", "published"}});
  EXPECT_EQ(answer().count, 1);
  expect(1, to("hub", "news", "sent"));
  expect(1, to("hub", "_reply.1", "odd"));
  EXPECT_THAT(live, ElementsAre("news"));
  EXPECT_THAT(drain("q"), ElementsAre("published", "sent", "odd"));
  EXPECT_EQ(last["published"].message.exchange(), "amq.topic");
  expect(1, ListQueues());
  EXPECT_THAT(answer().results->queues.at(0).patterns, ElementsAre("#"));
  expect(1, DeleteExchange{"hub"});
  EXPECT_EQ(patterns["orders.*"], 0);
}

TEST_F(ExchangesTest, WhatMatchesNothingGoesToTheAlternateOrComesBack) {
  expect(1, AmqpExchange{"x", {.alternate = "amq.direct"}});
  bind("x", "q", "k");
  bind("amq.direct", "spare", "k");
  bind("amq.direct", "spare", "l");
  ToExchanges command{{entry("1", {"x", "k"}), entry("2", {"x", "l"}), entry("3", {"x", "m"}),
                       entry("4", {"", "nowhere"}), entry("5", {"nowhere"}),
                       entry("6", {"x", "k"})}};
  for (const std::size_t at : {0U, 1U, 2U}) command.entries[at].mandatory = true;
  expect(1, command, "not-found");
  EXPECT_EQ(answer().count, 4);
  ASSERT_THAT(failures(), ElementsAre(2));
  EXPECT_EQ(answer().results->failures[0].returned.value_or(OwnedMessage()).payload, "3");
  EXPECT_THAT(drain("q"), ElementsAre("1"));
  EXPECT_THAT(drain("spare"), ElementsAre("2"));
}

TEST_F(ExchangesTest, RefusalsTellTheirCausesApart) {
  expect(1, AmqpExchange{"x", {.internal = true}});
  expect(1, AmqpExchange{"x", {.internal = true}});
  expect(1, AmqpExchange{"x"}, "conflict");
  expect(1, AmqpExchange{.name = "y", .passive = true}, "not-found");
  expect(1, AmqpExchange{"amq.new"}, "denied");
  expect(1, AmqpExchange{""}, "denied");
  expect(1, AmqpExchange{"amq.fanout", {Kind::kFanout, true}});
  expect(1, DeleteExchange{"amq.direct"}, "denied");
  expect(1, DeleteExchange{"y"});
  expect(1, to("x", ""), "denied");
  bind("x", "q");
  expect(1, DeleteExchange{"x", /*if_unused=*/true}, "conflict");
  expect(1, Bind{"", "q"}, "denied");
  expect(1, Bind{"y", "q"}, "not-found");
  expect(1, Bind{"x", "r"}, "no-queue");
  expect(1, Bind{.source = "y", .destination = "r", .remove = true});
}

TEST_F(ExchangesTest, AutoDeleteGoesDownAChain) {
  for (const char* name : {"a", "b"}) expect(1, AmqpExchange{name, {.auto_delete = true}});
  link("a", "b");
  bind("b", "q");
  bind("b", "r");
  expect(1, DeleteQueue{"q", /*as_owner=*/true, /*if_exists=*/true});
  expect(1, AmqpExchange{.name = "a", .passive = true});
  expect(1, DeleteQueue{"r", /*as_owner=*/true, /*if_exists=*/true});
  expect(1, AmqpExchange{.name = "a", .passive = true}, "not-found");
}

TEST_F(ExchangesTest, WhatIsDurableOutlastsARestartAndAllOutlastsARollback) {
  const amqp::QueueArguments traits{
      true,  false, true, Duration(90'000), Duration(80'000), 7, 600, Overflow::kReject, "dlx",
      "key", 3,     2,    /*lazy=*/true};
  const ExchangeSpec lasting{Kind::kTopic, true, true, false, "spare"};
  declare("odd \n\xff", traits);
  expect(1, AmqpExchange{"lasting", lasting});
  expect(1, AmqpExchange{"passing"});
  bind("lasting", "odd \n\xff", "a.*", {{"why", std::nullopt}});
  bind("lasting", "in memory", "#");
  link("passing", "lasting", "a.b");

  fault = StoreError::Kind::kUndone;
  submit(1, DeleteExchange{"lasting"});
  const std::uint64_t half =
      submit(1, ToExchanges{{entry("lost", {"", "in memory"}), entry("", {"no"})}});
  expect(1, AmqpExchange{"undone", {.durable = true}}, "storage");
  EXPECT_EQ(outcome(half), "storage");
  expect(1, AmqpExchange{.name = "undone", .passive = true}, "not-found");
  expect(1, to("passing", "a.b", "before"));
  EXPECT_THAT(drain("in memory"), ElementsAre("before"));

  crash_and_restart();
  expect(1, AmqpExchange{.name = "passing", .passive = true}, "not-found");
  expect(1, to("lasting", "a.b", "after"));
  expect(1, AmqpExchange{"lasting", lasting});
  declare("odd \n\xff", traits);
  expect(1, ListQueues());
  EXPECT_THAT(answer().results->queues,
              ElementsAre(testing::Field(&QueueSummary::name, "odd%20%0A%FF")));
  EXPECT_THAT(drain("odd%20%0A%FF"), ElementsAre("before", "after"));
  EXPECT_EQ(last["before"].message.exchange(), "passing");
}

TEST_F(ExchangesTest, RoutesToAFailedDiskGoOnBeingRefused) {
  declare("q", {.durable = true});
  expect(1, AmqpExchange{"x", {Kind::kFanout, true, true}});
  bind("x", "q");
  fault = StoreError::Kind::kUnknown;
  expect(1, to("x", ""), "storage");
  expect(1, to("x", ""), "storage");
  declare("in memory");
  fill("in memory", {"1"});
  EXPECT_THAT(drain("in memory"), ElementsAre("1"));
}

TEST_F(ExchangesTest, BindingsAreBoundedInMemoryAndGiveItBack) {
  const auto binding = [](int number, std::size_t size) {
    return Bind{"amq.topic", "q", false, "..#", {{std::to_string(number), std::string(size, 'x')}}};
  };
  const auto fit = [&] {
    declare("q");
    int count = 0;
    while (count < 1000 && run(1, binding(count, 20'000)) == "ok") ++count;
    expect(1, binding(count, 20'000), "limit");
    expect(1, binding(0, kMaxDefinitionSize), "too-long");
    expect(1, DeleteQueue{"q", /*as_owner=*/true, /*if_exists=*/true});
    return count;
  };
  const int first = fit();
  EXPECT_GT(first, 10);
  EXPECT_EQ(fit(), first);
}

TEST_F(ExchangesTest, AMessageEntersOnlyQueuesThatItsSenderHasARightTo) {
  bind("amq.fanout", "mine");
  bind("amq.direct", "mine", "k");
  bind("amq.direct", "theirs", "k");
  bind("amq.topic", "theirs", "news");
  log_in(2, {.publish = {"mine", "news", "amq.fanout"}});
  EXPECT_EQ(as(2, to("", "mine", "1")), "ok");
  EXPECT_EQ(as(2, to("amq.fanout", "", "2")), "ok");
  EXPECT_EQ(as(2, to("", "theirs")), "denied");
  EXPECT_EQ(as(2, to("amq.direct", "k")), "denied");
  EXPECT_EQ(as(2, to("amq.topic", "other")), "denied");
  EXPECT_EQ(as(2, to("amq.topic", "news", "3")), "ok");
  link("amq.topic", "amq.direct", "news");
  bind("amq.direct", "third", "news");
  EXPECT_EQ(as(2, ToTopic{{"news", "x"}}), "denied");
  EXPECT_EQ(as(2, AmqpQueue{.name = "mine", .passive = true}), "ok");
  for (const Given& command :
       std::vector<Given>{Get{"mine"}, Consume{"mine"}, AmqpQueue{"mine"}, Purge{"mine", true},
                          DeleteQueue{"mine", /*as_owner=*/true, /*if_exists=*/true},
                          AmqpExchange{"mine"}, DeleteExchange{"mine"}}) {
    EXPECT_EQ(as(2, command), "denied") << command.command.index();
  }
  EXPECT_THAT(drain("mine"), ElementsAre("1", "2"));
  EXPECT_THAT(drain("theirs"), ElementsAre("3"));
  EXPECT_THAT(drain("third"), IsEmpty());
}

TEST_F(ExchangesTest, MoreKeysNeedARightToTheirQueuesToo) {
  log_in(2, {.publish = {"mine"}});
  for (const char* name : {"mine", "theirs"}) {
    declare(name);
    for (const char* exchange : {"amq.direct", "amq.fanout"}) {
      expect(1, Bind{exchange, name, false, name});
    }
  }
  for (const char* exchange : {"", "amq.direct", "amq.fanout"}) {
    ToExchanges command = to(exchange, "mine", exchange);
    command.entries[0].extra_keys = {"theirs", "theirs"};
    EXPECT_EQ(as(2, command), "denied") << exchange;
    expect(1, command);
  }
  EXPECT_THAT(drain("theirs"), ElementsAre("", "amq.direct", "amq.fanout"));
}

TEST_F(ExchangesTest, AServerNamedQueueIsItsOwnersAndAnyoneMayAnswerThere) {
  log_in(2, {.subscribe = {"news.#"}, .queues = {"logs"}});
  log_in(3, {.publish = {"logs"}});
  log_in(4, {});
  EXPECT_EQ(as(2, AmqpQueue{"amq.gen-1", {.exclusive = true}}), "denied");
  EXPECT_EQ(as(2, AmqpQueue{"amq.gen-1", {}, false, /*server_named=*/true}), "denied");
  EXPECT_EQ(as(2, AmqpQueue{"amq.gen-1", {.exclusive = true}, false, true}), "ok");
  EXPECT_EQ(as(2, AmqpExchange{"logs", {Kind::kFanout}}), "ok");
  EXPECT_EQ(as(2, Bind{"logs", "amq.gen-1"}), "ok");
  EXPECT_EQ(as(2, Bind{"amq.topic", "amq.gen-1", false, "news.*"}), "ok");
  EXPECT_EQ(as(2, Bind{"amq.topic", "amq.gen-1", false, "#"}), "denied");
  EXPECT_EQ(as(2, Bind{"amq.topic", "logs", true, "#"}), "denied");
  EXPECT_EQ(as(2, Bind{"amq.fanout", "amq.gen-1"}), "denied");
  EXPECT_EQ(as(2, Consume{.name = "amq.gen-1", .no_ack = true}), "ok");
  expect(2, UpdateRights{users.at(2)});
  EXPECT_EQ(as(3, to("logs", "", "logged")), "ok");
  EXPECT_EQ(as(4, to("logs", "")), "denied");
  EXPECT_EQ(as(4, to("", "amq.gen-1", "reply")), "ok");
  EXPECT_EQ(as(4, Get{"amq.gen-1"}), "locked");
  EXPECT_THAT(received(), ElementsAre("logged", "reply"));
  EXPECT_EQ(as(2, Purge{"amq.gen-1", true}), "ok");
  EXPECT_EQ(as(2, DeleteQueue{"amq.gen-1", /*as_owner=*/true, /*if_exists=*/true}), "ok");

  expect(1, AmqpQueue{"amq.gen-2", {}, false, true});
  EXPECT_EQ(as(4, Get{"amq.gen-2"}), "denied");
  EXPECT_EQ(as(4, Consume{"amq.gen-2"}), "denied");
}

TEST_F(ExchangesTest, DeadLettersGoOnlyWhereTheirDeclarerCouldSend) {
  for (const char* name : {"my.dead", "theirs"}) {
    declare(name, {.durable = true});
    bind("amq.fanout", name);
  }
  link("amq.fanout", "amq.topic");
  log_in(2, {.queues = {"my.*"}});
  EXPECT_EQ(as(2, AmqpQueue{"my.q", {.dead_letter_exchange = "", .dead_letter_key = "theirs"}}),
            "denied");
  EXPECT_EQ(
      as(2, AmqpQueue{"my.q",
                      {.durable = true, .max_length = 0, .dead_letter_exchange = "amq.fanout"}}),
      "ok");
  crash_and_restart();
  fill("my.q", {"1", "2"});
  EXPECT_EQ(counts("my.q"), (Counts{.delayed = 2}));
  EXPECT_THAT(drain("my.dead"), IsEmpty());
  EXPECT_THAT(drain("theirs"), IsEmpty());
  EXPECT_THAT(live, IsEmpty());
  EXPECT_THAT(warnings, ElementsAre(testing::HasSubstr("my.q")));

  expect(1, Bind{.source = "amq.fanout", .destination = "theirs", .remove = true});
  expect(1, Bind{"amq.fanout", "amq.topic", true, "", {}, /*remove=*/true});
  pass(std::chrono::seconds(1));
  EXPECT_THAT(drain("my.dead"), ElementsAre("1", "2"));
}

TEST(Names, AnyKeyBecomesATopic) {
  EXPECT_EQ(as_topic("orders.né"), "orders.né");
  for (const std::string& key :
       {std::string(), std::string("."), std::string("a..b."), std::string("#"),
        std::string(255, '\xff'), " " + std::string(250, 'a') + ".b"}) {
    EXPECT_FALSE(core::check_topic(as_topic(key))) << as_topic(key);
  }
}

}  // namespace
}  // namespace holler::engine
