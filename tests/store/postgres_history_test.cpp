// What history in PostgreSQL does beyond the contract: several brokers, the feed, and large
// replays.

#include <future>

#include "broker/store/postgres/history/history_tables.h"
#include "broker/store/postgres/schema/schema.h"
#include "tests/store/history_script.h"
#include "tests/store/history_trial.h"
#include "tests/support/postgres.h"

namespace holler::test {
namespace {

using namespace std::chrono_literals;

// One broker's view of the tables.
struct SharedHistory {
  static constexpr Duration kGrace = postgres::kFeedGrace;

  explicit SharedHistory(const std::string& url)
      : session{postgres::Connection({.url = url, .idle_timeout = 5min})} {
    postgres::prepare_schema(connection, postgres::schema_steps());
    reopen();
  }

  store::HistoryStore& history() { return *tables; }
  void reopen() {
    session.warn = [this](auto text) { warnings.emplace_back(text); };
    tables.emplace(session);
  }
  void commit() {
    connection.commit();
    tables->committed();
    session.notifications = {};
  }
  void rollback() {
    connection.rollback();
    tables->rolled_back();
    session.notifications = {};
  }
  std::int64_t rows(const std::string& table) {
    return connection.query("SELECT count(*) FROM " + table).number();
  }
  std::int64_t stored_messages() { return rows("history"); }
  void publish(const std::string& topic, std::size_t count = 1) {
    script.publish(topic, count);
    commit();
  }
  void tidy_after(Duration time) {
    script.now += time;
    for (bool more = true; more; commit()) more = tables->tidy(script.now);
  }
  // In the manner of a HistoryScript.
  std::string follow() {
    std::string text;
    for (store::HistoryFeed::Batch batch; !batch.caught_up;) {
      batch = tables->feed()->follow({3, SIZE_MAX});
      if (batch.gap) text += " gap";
      for (const auto& entry : batch.entries) text += " " + std::to_string(entry.message.seq);
    }
    return text.erase(0, 1);
  }

  postgres::StoreContext session;
  postgres::Connection& connection = session.connection;
  std::optional<postgres::HistoryTables> tables;
  HistoryScript script{[this]() -> store::HistoryStore& { return *tables; }};
  std::vector<std::string> warnings;
};

std::string seqs_between(std::uint64_t first, std::uint64_t last, std::uint64_t step = 1) {
  std::string text;
  for (auto seq = first; seq <= last; seq += step) text += " " + std::to_string(seq);
  return text.erase(0, 1);
}

TEST(PostgresHistoryModel, Agrees) {
  for (unsigned seed = 1; seed <= 3 && !testing::Test::HasFailure(); ++seed) {
    SharedHistory rig(Postgres::shared().create_database());
    Trial(seed, rig, /*sliced=*/false).run();
  }
}

class PostgresHistory : public testing::Test {
 protected:
  void keep(const std::string& pattern, std::uint64_t count) {
    one.script.keep(pattern, count);
    one.commit();
  }

  const std::string url = Postgres::shared().create_database();
  SharedHistory one{url};
  SharedHistory other{url};
};

TEST_F(PostgresHistory, SeqsBecomeVisibleInOrderAndARollbackLeavesNoHole) {
  SharedHistory watcher(url);
  keep("#", 100);
  one.script.publish("a", 2);
  auto later = std::async(std::launch::async, [this] { other.publish("b"); });
  while (watcher.rows("pg_locks WHERE NOT granted") == 0) std::this_thread::yield();
  EXPECT_EQ(watcher.follow(), "");
  one.rollback();
  later.get();
  one.publish("a");
  EXPECT_EQ(watcher.follow(), "1 2");
  EXPECT_EQ(watcher.script.after("b", 0), "1");
}

TEST_F(PostgresHistory, TheFeedHasWhatNoRuleWantsUntilTheGraceIsOver) {
  SharedHistory late(url);
  keep("a", 1);
  one.publish("a", 4);
  one.publish("unkept");
  one.tidy_after(postgres::kFeedGrace - 1ms);
  EXPECT_EQ(other.follow(), "1 2 3 4 5");
  EXPECT_EQ(other.script.after("#", 0), "4");
  one.tidy_after(1ms);
  EXPECT_EQ(one.rows("history"), 1);
  EXPECT_EQ(late.follow(), "gap 4 gap");
  one.publish("a");
  EXPECT_EQ(late.follow(), "6");
}

TEST_F(PostgresHistory, TheFeedKnowsItsOwnMessagesAndGoesBackWithARollback) {
  const core::OwnedMessage content{"room", "hi"};
  one.tables->feed()->append(std::vector{&content}, std::vector<std::string>{"n"}, one.script.now);
  one.commit();
  EXPECT_THAT(one.tables->feed()->follow({9, 99}).entries,
              testing::ElementsAre(testing::FieldsAre(testing::_, "n", true, 0)));
  EXPECT_THAT(other.tables->feed()->follow({9, 99}).entries,
              testing::ElementsAre(testing::FieldsAre(testing::_, "n", false, 0)));
  one.rollback();
  other.commit();
  other.rollback();
  EXPECT_EQ(one.follow(), "1");
  EXPECT_EQ(other.follow(), "");
}

TEST_F(PostgresHistory, TheFeedHasAllNamespacesAndEachIsTrimmedByItsOwnRules) {
  const core::OwnedMessage content{"a", "hi"};
  const core::Time now = one.script.now;
  for (const store::NamespaceId id : {0, 7}) {
    one.history().keep({.pattern = "a", .count = 9, .namespace_id = id}, now);
    one.history().append(std::vector(3, &content), now, id);
  }
  one.commit();
  std::vector<store::NamespaceId> followed;
  for (const auto& entry : other.tables->feed()->follow({9, 999}).entries) {
    followed.push_back(entry.namespace_id);
  }
  EXPECT_THAT(followed, testing::ElementsAre(0, 0, 0, 7, 7, 7));

  one.tidy_after(1min);
  one.history().keep({.pattern = "a", .count = 1, .namespace_id = 7}, one.script.now);
  one.tidy_after(1min);
  EXPECT_EQ(one.rows("history WHERE namespace = 7"), 1);
  EXPECT_EQ(one.script.after("#", 0), "1 2 3");
  one.history().forget("a", one.script.now, 7);
  one.tidy_after(1min);
  one.tidy_after(24h);
  EXPECT_EQ(one.rows("history_topics"), 1);
  EXPECT_EQ(one.history().read_after("a", 4, one.script.now, 7), nullptr);
  EXPECT_EQ(one.script.after("#", 2), "3");
}

TEST_F(PostgresHistory, AFollowersReadersStopWhereItIs) {
  keep("a", 1);
  one.publish("a");
  EXPECT_EQ(other.follow(), "1");
  one.publish("a", 2);
  EXPECT_EQ(other.script.last("a", 1), "1");
  const auto ahead = other.history().read_after("a", 3, other.script.now);
  EXPECT_FALSE(ahead->next({9, 99}, other.script.now).caught_up);
  EXPECT_EQ(other.follow(), "2 3");
  EXPECT_EQ(other.script.rest_of(*ahead), "");
}

TEST_F(PostgresHistory, AReaderIsToldOfWhatAnotherBrokerDeletes) {
  keep("#", 2);
  one.publish("a", 2);
  one.publish("b", 2);
  const auto hit = other.history().read_last("#", 2, other.script.now);
  const auto spared = other.history().read_last("#", 1, other.script.now);
  one.publish("a");
  one.tidy_after(1min);
  EXPECT_EQ(other.script.rest_of(*hit), "gap 2 3 4 5");
  EXPECT_EQ(other.script.rest_of(*spared), "2 4 5");
}

TEST_F(PostgresHistory, ADamagedMessageIsAGapAndIsSetAsideOnce) {
  keep("a", 9);
  one.publish("a", 3);
  one.connection.execute("UPDATE history SET record = set_byte(record, 4, 0) WHERE seq = 2");
  one.commit();
  EXPECT_EQ(one.script.after("a", 0), "1 gap 3");
  one.commit();
  EXPECT_EQ(other.follow(), "gap 1 3");
  EXPECT_EQ(other.script.after("a", 0), "1 gap 3");
  EXPECT_EQ(one.rows("damaged"), 1);
  EXPECT_THAT(one.warnings, testing::ElementsAre(testing::HasSubstr("message 2 of the history")));
  EXPECT_THAT(other.warnings, testing::IsEmpty());
}

TEST_F(PostgresHistory, ReplaysAndTrimsMoreThanOneCallTakes) {
  constexpr std::size_t kTopicCount = 2200;
  keep("#", 9000);
  std::deque<core::OwnedMessage> contents;
  std::vector<const core::OwnedMessage*> group;
  for (std::size_t at = 0; at < kTopicCount; ++at) {
    group.push_back(&contents.emplace_back(core::OwnedMessage{"many." + std::to_string(at)}));
    group.push_back(&contents.emplace_back(core::OwnedMessage{"busy"}));
  }
  one.history().append(group, one.script.now);
  one.commit();
  EXPECT_GT(one.tables->bytes_used(), 2 * kTopicCount * postgres::kBytesPerKeptRow);
  EXPECT_EQ(other.script.last("many.*", 1), seqs_between(1, 4399, 2));
  EXPECT_EQ(other.script.last("busy", 2100), seqs_between(202, 4400, 2));
  EXPECT_EQ(other.script.after("#", 4395), "4396 4397 4398 4399 4400");

  const auto overtaken = other.history().read_last("many.*", 1, other.script.now);
  EXPECT_THAT(overtaken->next({0, 0}, other.script.now).messages, testing::IsEmpty());
  one.history().forget("#", one.script.now);
  keep("#", 9000);
  EXPECT_EQ(other.script.last("#", 9), "");
  EXPECT_EQ(other.script.rest_of(*overtaken), "gap");
  one.tidy_after(1min);
  EXPECT_EQ(one.rows("history"), 0);
  EXPECT_EQ(one.tables->bytes_used(), 0);
  one.tidy_after(24h);
  EXPECT_EQ(one.rows("history_topics"), 0);
  EXPECT_EQ(other.script.after("busy", 4399), "refused");
  EXPECT_EQ(other.script.after("many.#", 4399), "");
}

}  // namespace
}  // namespace holler::test
