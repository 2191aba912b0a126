// Namespaces among the engines of two brokers that share a store.

#include <array>
#include <map>

#include "broker/engine/engine.h"
#include "broker/store/sqlite/open.h"
#include "tests/engine/commands.h"
#include "tests/store/postgres_fixture.h"
#include "tests/support/wait.h"

namespace holler::engine {
namespace {

class SharedNamespaces : public testing::Test {
 protected:
  struct Broker {
    std::shared_ptr<core::NamespaceTable> namespaces = std::make_shared<core::NamespaceTable>();
    std::unique_ptr<Engine> engine;
    std::vector<std::string> fed;  // As "NAMESPACE:payload".
  };

  SharedNamespaces() {
    second.namespaces->find_or_add("unused");  // So that their indexes differ.
    for (Broker* broker : {&first, &second}) {
      broker->engine = std::make_unique<Engine>(
          Engine::Setup{.open_durable = [this] { return store::in_postgres(scratch.path(), 0); },
                        .open_memory = [] { return sqlite::open_in_memory(core::kMiB); },
                        .durable_store_exists = true,
                        .warn = [](std::string_view text) { ADD_FAILURE() << text; },
                        .wake = [] {},
                        .namespaces = broker->namespaces},
          now());
      EXPECT_TRUE(run_until([&] { return broker->engine->status().has_read_catalog; }));
    }
  }

  static Time now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

  bool run_until(const std::function<bool()>& condition) {
    return test::wait_until([&] {
      for (Broker* broker : {&first, &second}) {
        if (!broker->engine) continue;
        note(*broker, broker->engine->run_memory(now()));
        note(*broker, broker->engine->run_durable(now()));
      }
      return condition();
    });
  }

  void note(Broker& broker, const Engine::Output& output) {
    for (const Event& event : output.events) {
      if (const auto* found = std::get_if<Answer>(&event.body)) answer = *found;
      const auto* feed = std::get_if<FeedMessages>(&event.body);
      if (feed == nullptr) continue;
      for (const FeedMessages::Entry& entry : *feed->entries) {
        broker.fed.push_back(broker.namespaces->at(entry.ns).name + ":" +
                             entry.message.content.payload);
      }
    }
  }

  // "ok", or the error's code.
  std::string run(Broker& broker, std::string_view ns, Given given) {
    broker.engine->submit({1, ++last_command_id, std::move(given.command), nullptr,
                           broker.namespaces->find_or_add(ns)->index});
    if (!run_until([&] { return answer.command_id == last_command_id; })) return "no answer";
    const Refusal& refusal = given.is_single ? answer.refusal_of(0) : answer.refusal;
    return std::string(refusal ? core::name(refusal->code) : "ok");
  }

  store::ScratchDirectory scratch;
  Broker first;
  Broker second;
  std::uint64_t last_command_id = 0;
  Answer answer;
};

TEST_F(SharedNamespaces, EachBrokerLearnsOfThoseThatTheOtherCreates) {
  EXPECT_EQ(run(first, "red", WorkQueue{"q", "t"}), "ok");
  EXPECT_EQ(run(second, "blue", WorkQueue{"q", "t"}), "ok");
  EXPECT_EQ(run(second, "red", Bind{"amq.fanout", "q"}), "ok");
  for (const char* ns : {"red", "blue"}) {
    const OwnedMessage message{.options = core::options_with({"amq.fanout", ""})};
    EXPECT_EQ(run(first, ns, ToExchanges{{{message}}}), "ok");
    for (Broker* broker : {&first, &second})
      EXPECT_EQ(run(*broker, ns, ToTopic{{"t"}, {.id = "1"}}), "ok");
  }
  EXPECT_EQ(run(second, "red", Purge{"q"}), "ok");
  EXPECT_EQ(answer.count, 2);
  EXPECT_EQ(run(first, "blue", Purge{"q"}), "ok");
  EXPECT_EQ(answer.count, 1);
  EXPECT_EQ(run(first, "/", Purge{"q"}), "no-queue");
  EXPECT_EQ(run(first, "blue", DeleteQueue{"q"}), "ok");
  EXPECT_EQ(run(second, "blue", Peek{"q"}), "no-queue");
  EXPECT_EQ(run(second, "red", Peek{"q"}), "ok");
}

TEST_F(SharedNamespaces, TheFeedNamesTheNamespaceOfEachMessage) {
  for (const char* ns : {"red", "/"}) {
    EXPECT_EQ(run(first, ns, Keep{"t"}), "ok");
    EXPECT_EQ(run(first, ns, ToTopic{{"t", "m"}, {}, /*kept=*/true}), "ok");
  }
  EXPECT_TRUE(run_until([&] { return second.fed.size() == 2; }));
  EXPECT_THAT(second.fed, testing::ElementsAre("red:m", "/:m"));
  EXPECT_EQ(first.fed, second.fed);
}

TEST_F(SharedNamespaces, CapsCountWhatBothHaveStored) {
  const std::array settings{
      core::NamespaceSettings{.name = "red", .max_queues = 1, .max_disk = 45'000}};
  for (Broker* broker : {&first, &second}) broker->namespaces->declare(settings);
  EXPECT_EQ(run(first, "red", WorkQueue{"q", "t"}), "ok");
  EXPECT_EQ(run(second, "red", WorkQueue{"more", "t"}), "limit");
  EXPECT_EQ(run(second, "red", Keep{"kept"}), "ok");
  const std::string payload(20'000, 'x');
  EXPECT_EQ(run(first, "red", ToTopic{{"t", payload}}), "ok");
  EXPECT_EQ(run(second, "red", ToTopic{{"kept", payload}, {}, /*kept=*/true}), "ok");
  for (Broker* broker : {&first, &second})
    EXPECT_EQ(run(*broker, "red", ToTopic{{"t", payload}}), "storage");
  EXPECT_EQ(run(second, "red", Purge{"q"}), "ok");
  EXPECT_EQ(run(first, "red", ToTopic{{"t", payload}}), "ok");
}

using PostgresNamespaceBytes = store::PostgresFixture;

TEST_F(PostgresNamespaceBytes, AreCountedAgainWhenAnOperatorAcceptsAnEmptiedTable) {
  const OwnedMessage message{"t", std::string(5000, 'x')};
  store->history().keep({"t"}, now);
  store->history().append(std::vector{&message}, now);
  jobs().remember("id", now + std::chrono::minutes(10));
  store->commit();
  EXPECT_GT(store->bytes_in(store::kDefaultNamespace), 5000);
  store.reset();
  sql.execute("TRUNCATE history");
  sql.execute("UPDATE store SET emptied = NULL");
  EXPECT_EQ(open_broker()->bytes_in(store::kDefaultNamespace), 0);
}

}  // namespace
}  // namespace holler::engine
