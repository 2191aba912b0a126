// A namespace's caps hold, and stop nobody else. These run on each kind of durable store.

#include "tests/engine/namespace_fixture.h"

namespace holler::engine {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class NamespaceCaps : public NamespaceFixture {
 protected:
  static constexpr std::size_t kCap = 64 * core::kKiB;

  // Returns how many were stored before the first refusal.
  int fill_up(const OwnedMessage& message, ClientId client = kInRed) {
    int stored = 0;
    while (stored < 2000 && run(client, ToTopic{message}) == "ok") ++stored;
    return stored;
  }

  static OwnedMessage of_size(std::size_t bytes, std::string topic = "t") {
    return {std::move(topic), std::string(bytes, 'x')};
  }

  // A store may count what it has dropped for half a minute.
  void let_the_store_tidy() {
    for (int round = 0; round < 3; ++round) pass(20s);
  }
};

TEST_F(NamespaceCaps, MaxQueuesCountsBothKindsButNotDeadLetters) {
  red().max_queues = 2;
  expect(kInRed, WorkQueue{"a", "t"});
  expect(kInRed, AmqpQueue{"b"});
  expect(kInRed, AmqpQueue{"c"}, "limit");
  EXPECT_EQ(answer().refusal->text, "the namespace \"red\" has reached its max_queues of 2");
  expect(kInRed, WorkQueue{"a", "more"});
  expect(kInBlue, AmqpQueue{"c"});
  expect(kInRed, DeleteQueue{"b"});
  expect(kInRed, AmqpQueue{"c"});
}

TEST_F(NamespaceCaps, AFullNamespaceRefusesOnlyItsOwnPublishers) {
  red().max_disk = red().max_memory = kCap;
  for (const bool memory : {false, true}) {
    const std::string name = memory ? "memory" : "disk";
    for (const ClientId client : {kInRed, kInBlue})
      expect(client, WorkQueue{.name = name, .pattern = name, .memory = memory});
    EXPECT_EQ(fill_up(of_size(10'000, name)), 6);
    EXPECT_EQ(code_of(last_command_id), memory ? "queue-full" : "storage");
    EXPECT_THAT(reason(), HasSubstr("\"red\" has reached its max_" + name + " of 64KiB"));
    expect(kInBlue, ToTopic{of_size(2 * kCap, name)});
    expect(kInRed, ToTopic{of_size(2 * kCap, name)}, "too-long");
    pass(1s);
    EXPECT_TRUE(engine->status().healthy);
    EXPECT_THAT((memory ? red().memory_bytes : red().disk_bytes).load(),
                testing::AllOf(testing::Gt(60'000), testing::Le(kCap)));

    expect(kInRed, Get{name});
    settle(kInRed, received(), Action::kDeadLetter);
    expect(kInRed, ToTopic{of_size(10'000, name)}, memory ? "queue-full" : "storage");
    expect(kInRed, Purge{name + ".dead"});
    expect(kInRed, ToTopic{of_size(10'000, name)});
  }
}

TEST_F(NamespaceCaps, ACapThatIsAddedCountsWhatIsThereAlsoAfterARestart) {
  expect(kInRoot, WorkQueue{"q", "t"});
  for (int count = 0; count < 5; ++count) expect(kInRoot, ToTopic{of_size(10'000)});
  namespace_of(kInRoot).max_disk = kCap;
  EXPECT_EQ(fill_up(of_size(10'000), kInRoot), 1);
  crash_and_restart();
  EXPECT_EQ(fill_up(of_size(10'000), kInRoot), 0);
  namespace_of(kInRoot).max_disk = 0;
  expect(kInRoot, ToTopic{of_size(10'000)});
}

TEST_F(NamespaceCaps, HeadersSharedCopiesAndTinyMessagesAllCount) {
  red().max_disk = kCap;
  for (const char* queue : {"a", "b"}) expect(kInRed, WorkQueue{queue, "t"});
  OwnedMessage with_headers{"t"};
  core::append_header(with_headers.headers, {"h", std::string(4000, 'x')});
  EXPECT_THAT(fill_up(with_headers), testing::AllOf(testing::Gt(12), testing::Le(16)));
  for (const char* queue : {"a", "b"}) expect(kInRed, Purge{queue});

  Publish tiny;
  tiny.entries.assign(5000, {{"t"}, Publish::Source::kTopic});
  expect(kInRed, tiny);
  EXPECT_THAT(counts("a", kInRed).waiting,
              testing::AllOf(testing::Gt(100), testing::Lt(kCap / 128)));
}

TEST_F(NamespaceCaps, IdsCountUntilTheyAreForgotten) {
  red().max_memory = 8 * core::kKiB;
  expect(kInRed, WorkQueue{.name = "q", .pattern = "t", .memory = true});
  expect(kAlsoInRed, Consume{.name = "q", .no_ack = true});
  const auto publish = [&](int number) {
    return run(kInRed, ToTopic{{"t"}, {.id = std::to_string(number) + std::string(200, 'i')}});
  };
  int stored = 0;
  while (stored < 100 && publish(stored) == "ok") ++stored;
  EXPECT_LT(stored, 40);
  pass(11min);
  EXPECT_EQ(publish(stored), "ok");
}

TEST_F(NamespaceCaps, HistoryCountsAndMakesRoomWhenItIsForgotten) {
  red().max_disk = kCap;
  expect(kInRed, Keep{"t"});
  expect(kInRed, WorkQueue{"q", "work"});
  int stored = 0;
  while (stored < 100 && run(kInRed, ToTopic{of_size(10'000), {}, /*kept=*/true}) == "ok") ++stored;
  EXPECT_EQ(stored, 6);
  crash_and_restart();
  expect(kInRed, ToTopic{of_size(10'000, "work")}, "storage");
  expect(kInRed, Forget{"t"});
  let_the_store_tidy();
  EXPECT_EQ(fill_up(of_size(10'000, "work")), 6);
}

TEST_F(NamespaceCaps, ATopicAtItsCountGoesOnInAFullNamespace) {
  red().max_disk = kCap;
  expect(kInRed, Keep{"last.*", 1});
  expect(kInRed, WorkQueue{"q", "t"});
  const auto keep = [&](const char* topic, std::size_t bytes) {
    return run(kInRed, ToTopic{of_size(bytes, topic), {}, /*kept=*/true});
  };
  ASSERT_EQ(keep("last.a", 2000), "ok");
  fill_up(of_size(1000));
  for (int round = 0; round < 10; ++round) {
    EXPECT_EQ(keep("last.a", 2000), "ok") << round;
    let_the_store_tidy();
  }
  EXPECT_EQ(keep("last.b", 2000), "storage");
  EXPECT_EQ(keep("last.a", 20'000), "storage");
}

TEST_F(NamespaceCaps, APublisherThatWaitsIsBlockedAloneAndResumes) {
  for (const bool durable : {false, true}) {
    const std::string name = durable ? "disk" : "memory";
    (durable ? red().max_disk : red().max_memory) = 3 * core::kMiB;
    for (const ClientId client : {kInRed, kInBlue})
      expect(client, AmqpQueue{name, {.durable = durable}});
    const std::uint64_t waiting = submit(kInRed, flood(name));
    pass(2s);
    pass(2s);
    ASSERT_FALSE(is_answered(waiting));
    EXPECT_THAT(blocked[kInRed], HasSubstr("max_" + name));
    expect(kInBlue, to("", name));
    expect(kAlsoInRed, Purge{name});
    pass(1s);
    EXPECT_EQ(outcome(waiting), "ok");
    EXPECT_THAT(blocked[kInRed], IsEmpty());
  }
}

TEST_F(NamespaceCaps, WhenItIsFullDeadLettersAndTransactionsStillMoveJobs) {
  red().max_disk = kCap;
  expect(kInRed, AmqpQueue{"next", {.durable = true}});
  expect(kInRed, AmqpQueue{"q", dead_lettering_to("next", {.durable = true})});
  expect(kInRed, Bind{.source = "amq.topic", .destination = "q", .key = "t"});
  fill_up(of_size(10'000));
  expect(kInRed, Get{"q"});
  settle(kInRed, received(), Action::kDeadLetter);
  EXPECT_EQ(counts("next", kInRed).waiting, 1);

  expect(kInRed, Get{"q"});
  ToExchanges result = to("", "next", std::string(10'500, 'r'));
  result.is_transaction = true;
  result.settlements.push_back({{deliveries.at(0).second.delivery}});
  expect(kInRed, result);
  EXPECT_EQ(counts("next", kInRed).waiting, 2);
}

TEST_F(NamespaceCaps, DeadLettersStillMoveAfterACapWasLowered) {
  expect(kInRed, AmqpQueue{"next", {.durable = true}});
  expect(kInRed, AmqpQueue{"q", dead_lettering_to("next", {.durable = true, .message_ttl = 5s})});
  for (int count = 0; count < 10; ++count) expect(kInRed, to("", "q", std::string(20'000, 'x')));
  red().max_disk = kCap;
  for (int round = 0; round < 20; ++round) pass(1s);
  EXPECT_EQ(counts("next", kInRed).waiting, 10);
}

TEST_F(NamespaceCaps, ErrorsOfJobsCountAndAreLeftOutWhenThereIsNoRoom) {
  red().max_disk = red().max_memory = kCap;
  for (const bool memory : {false, true}) {
    const std::string name = memory ? "memory" : "disk";
    const auto& used = memory ? red().memory_bytes : red().disk_bytes;
    expect(kInRed, WorkQueue{.name = name, .pattern = name, .memory = memory});
    for (int count = 0; count < 120; ++count) expect(kInRed, ToTopic{of_size(1, name)});
    for (int count = 0; count < 120; ++count) {
      expect(kInRed, Get{name});
      expect(kInRed, Settle{.deliveries = {deliveries.back().second.delivery},
                            .action = Action::kDeadLetter,
                            .error = std::string(1000, 'e')});
    }
    pass(2s);
    EXPECT_EQ(counts(name + ".dead", kInRed).waiting, 120);
    EXPECT_THAT(used.load(), testing::AllOf(testing::Gt(kCap), testing::Lt(kCap / 4 * 5)));
    expect(kInRed, Purge{name + ".dead"});
    pass(2s);
    EXPECT_EQ(used.load(), 0);
  }
}

TEST_F(NamespaceCaps, OnlyItsOwnPrivateQueuesAreEvictedForIt) {
  red().max_memory = kCap;
  for (const ClientId client : {kAlsoInRed, kAlsoInBlue}) {
    users[client] = std::make_shared<core::User>(core::User{"reader", "", {.subscribe = {"#"}}});
    expect(client,
           AmqpQueue{.name = "amq.gen-1", .arguments = {.exclusive = true}, .server_named = true});
    expect(client, Bind{.source = "amq.topic", .destination = "amq.gen-1", .key = "news"});
  }
  expect(kInBlue, ToTopic{of_size(200'000, "news")});
  expect(kInRed, ToTopic{of_size(50'000, "news")});
  expect(kInRed, WorkQueue{.name = "q", .pattern = "t", .memory = true});
  EXPECT_EQ(fill_up(of_size(10'000)), 6);
  expect(kAlsoInRed, Get{"amq.gen-1"}, "no-queue");
  EXPECT_EQ(counts("amq.gen-1", kInBlue).waiting, 1);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("amq.gen-1 of the namespace \"red\"")));
}

TEST_F(NamespaceCaps, ACappedNamespaceGetsOnlyAShareOfTheCatalog) {
  caps = {.queues = 100, .bindings = 30, .rules = 20};
  crash_and_restart();
  const auto count_accepted = [&](ClientId client, const auto& make) {
    int count = 0;
    while (count < 2000 && run(client, make(std::to_string(count))) == "ok") ++count;
    EXPECT_EQ(code_of(last_command_id), "limit");
    return count;
  };
  const auto pattern = [](const std::string& key) {
    return WorkQueue{.name = "q", .pattern = key, .memory = true};
  };
  const auto binding = [](const std::string& key) {
    return Bind{.source = "amq.direct", .destination = "q", .key = key};
  };
  red().max_memory = kCap;
  EXPECT_EQ(count_accepted(kInRed, pattern), 3);
  EXPECT_EQ(count_accepted(kInRed, binding), 3);
  EXPECT_EQ(count_accepted(kInRed, [](const std::string& key) { return Keep{key}; }), 2);
  EXPECT_LT(count_accepted(kInRed, [](const std::string& key) { return AmqpExchange{key}; }), 1000);
  EXPECT_THAT(answer().refusal->text, HasSubstr("bytes of exchanges"));
  red().max_queues = 50;
  EXPECT_EQ(count_accepted(kInRed, pattern), 15);
  EXPECT_EQ(count_accepted(kInBlue, pattern), 15);
  expect(kInBlue, AmqpExchange{"x"});
}

}  // namespace
}  // namespace holler::engine
