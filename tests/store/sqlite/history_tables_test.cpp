#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sqlite3.h>

#include "tests/store/history_script.h"
#include "tests/store/sqlite/history_rig.h"

// What only SQLite's history can show: damage, the rows that are left, and the work that is done.
namespace holler::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

class HistoryTables : public testing::Test {
 protected:
  store::HistoryStore& history() { return *rig_.tables; }

  void tidy() {
    while (rig_.tables->tidy(script.now)) {
    }
  }

  // One message each for prefix0, prefix1 and so on.
  void publish_to_many(const std::string& prefix, int count) {
    for (int i = 0; i < count; ++i) script.publish(prefix + std::to_string(i));
  }

  // How many instructions SQLite runs for `job`.
  template <class Job>
  std::int64_t cost_of(Job job) {
    const auto take_count = [this] {
      std::int64_t count = 0;
      sqlite3_stmt* statement = nullptr;
      while ((statement = sqlite3_next_stmt(rig_.database.handle(), statement)) != nullptr) {
        count += sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 1);
      }
      return count;
    };
    take_count();
    job();
    return take_count();
  }

  HistoryRig rig_{{.rows_per_read = 100, .rows_per_tidy = 100, .plan_size = 64, .near_end = 50}};
  HistoryScript script{[this]() -> store::HistoryStore& { return history(); }};
};

TEST_F(HistoryTables, ADamagedMessageIsSetAsideOnceAndIsAGapForEveryReader) {
  script.keep("a", 10);
  script.publish("a", 3);
  rig_.database.execute(
      "UPDATE history SET record = CAST(substr(record, 1, 25) || 'X' || substr(record, 27) AS "
      "BLOB)");
  EXPECT_EQ(script.after("a", 0), "1 gap 3");
  rig_.reopen();
  EXPECT_EQ(script.after("#", 1), "gap 3");
  EXPECT_EQ(script.after("a", 2), "3");
  EXPECT_EQ(rig_.quarantine.count(), 1U);
  EXPECT_THAT(rig_.warnings, ElementsAre(HasSubstr("message 2 of the history is damaged")));
}

TEST_F(HistoryTables, AMessageInTheWrongPlaceCountsAsDamaged) {
  script.keep("#", 10);
  for (const char* topic : {"a", "a", "b"}) script.publish(topic);
  rig_.database.execute(
      "UPDATE history SET record = (SELECT record FROM history WHERE seq = 1) WHERE seq = 2;"
      "UPDATE history_topics SET name = CAST('c' AS BLOB) WHERE id = 3");
  EXPECT_EQ(script.after("#", 0), "1 gap");
  EXPECT_EQ(rig_.quarantine.count(), 2U);
}

TEST_F(HistoryTables, AppendingFreesWhatItDrops) {
  script.keep("a", 5);
  for (int i = 0; i < 10; ++i) script.publish("a", 7);
  EXPECT_EQ(rig_.rows("history"), 1);
  for (int i = 0; i < 10; ++i) script.publish("a");
  EXPECT_EQ(rig_.rows("history"), 5);
}

TEST_F(HistoryTables, NeighboursOfOneTopicShareRowsThatAreReadAndTrimmedByMessage) {
  script.keep("a", 1000);
  script.publish("a", 1003);
  EXPECT_LT(rig_.rows("history"), 10);
  EXPECT_EQ(script.after("a", 2), "refused");
  EXPECT_THAT(script.after("#", 3), testing::StartsWith("4 5 6 "));
  script.keep("a", 2);
  tidy();
  EXPECT_EQ(rig_.rows("history"), 1);
  EXPECT_EQ(script.last("a", 9), "1002 1003");
}

TEST_F(HistoryTables, ADamagedNamespaceShowsNoMessageInAnother) {
  script.keep("a", 10);
  script.publish("a");
  rig_.database.execute("UPDATE history_topics SET namespace = 1");
  script.namespace_id = 1;
  EXPECT_EQ(script.after("a", 0), "gap");
}

TEST_F(HistoryTables, TopicsUsedOnceLeaveNoRowAfterADayAndStillCountAsAGap) {
  script.keep("once.#", 1, 1s);
  script.keep("once.steady", 5);
  script.keep("other.#", 5);
  script.publish("once.steady");
  script.publish("other.x");
  publish_to_many("once.", 300);
  script.now += 1s;
  tidy();
  EXPECT_EQ(rig_.rows("history"), 2);
  EXPECT_EQ(script.after("once.7", 1), "refused");
  EXPECT_EQ(script.after("once.7", 10), "");

  script.now += 24h;
  tidy();
  EXPECT_EQ(rig_.rows("history_topics"), 2);
  EXPECT_EQ(script.after("once.7", 1), "refused");
  EXPECT_EQ(script.after("#", 301), "refused");
  EXPECT_EQ(script.after("#", 302), "");
  EXPECT_EQ(script.after("once.steady", 1), "");
  EXPECT_EQ(script.after("other.#", 1), "2");

  script.publish("once.7");
  EXPECT_EQ(script.after("once.7", 1), "refused");
  EXPECT_EQ(script.after("once.7", 302), "303");
}

TEST_F(HistoryTables, ALossAmongManyTopicsIsToldBeforeAnyMessage) {
  script.keep("#", 1);
  publish_to_many("t.", 300);
  script.publish("t.99");
  EXPECT_THAT(script.after("t.*", 1), testing::StartsWith("gap 2 3 "));
}

TEST_F(HistoryTables, SmallJobsCostTheSameBesideMuchOtherHistory) {
  script.keep("#", 1000);
  script.publish("a.x", 3);
  script.publish("a.y", 3);
  std::uint64_t count = 1000;
  const auto small_jobs = [&] {
    EXPECT_EQ(script.last("a.x", 1), "3");
    EXPECT_EQ(script.last("a.#", 1), "3 6");
    EXPECT_EQ(script.after("a.*", 4), "5 6");
    EXPECT_EQ(script.after("#.y", history().newest() - 5), "");
    script.keep("#", ++count);
  };
  publish_to_many("a-", 100);
  const std::int64_t beside_little = cost_of(small_jobs);
  publish_to_many("a-", 3000);
  publish_to_many("b.", 3000);
  EXPECT_LE(cost_of(small_jobs), 2 * beside_little);
}

TEST_F(HistoryTables, AReplayOfManyTopicsIsLinearAndEachCallIsShort) {
  script.keep("#", 1);
  const auto replay = [this] {
    std::int64_t total = 0;
    std::uint64_t count = 0;
    std::unique_ptr<store::HistoryReader> reader;
    EXPECT_LT(cost_of([&] { reader = history().read_last("#", 1, script.now); }), 10'000);
    for (store::HistoryReader::Chunk chunk; !chunk.caught_up; count += chunk.messages.size()) {
      const std::int64_t cost =
          cost_of([&] { chunk = reader->next({SIZE_MAX, SIZE_MAX}, script.now); });
      EXPECT_LT(cost, 10'000);
      total += cost;
    }
    EXPECT_EQ(count, history().newest());
    return total;
  };
  publish_to_many("a.", 1000);
  const std::int64_t thousand = replay();
  publish_to_many("b.", 3000);
  EXPECT_LT(replay(), 5 * thousand);
}

TEST_F(HistoryTables, AJumpOfSeqAddsNoWorkForAReaderNearTheEnd) {
  script.keep("#", 1);
  publish_to_many("a.", 1000);
  const auto resume = [this] { EXPECT_EQ(script.after("#", 999), "1000"); };
  const std::int64_t before = cost_of(resume);
  rig_.tables->skip_to(1'000'000, /*has_lost=*/false);
  rig_.tables->skip_to(2'000'000, /*has_lost=*/false);
  EXPECT_LT(cost_of(resume), 2 * before);
}

TEST_F(HistoryTables, ForgettingFreesInShortSteps) {
  script.keep("#", 5000);
  script.publish("a", 3000);
  publish_to_many("b.", 1000);
  history().forget("#", script.now);
  for (bool more = true; more;) {
    EXPECT_LT(cost_of([&] { more = rig_.tables->tidy(script.now); }), 50'000);
  }
  EXPECT_EQ(rig_.rows("history"), 0);
  EXPECT_EQ(rig_.rows("history_rules"), 0);
}

TEST_F(HistoryTables, ReadingAndTidyingWriteNothingWhenNothingIsDue) {
  script.keep("#", 2, 1h);
  script.publish("a", 3);
  tidy();
  rig_.database.commit();
  script.now += 1min;
  EXPECT_EQ(script.last("#", 5), "2 3");
  tidy();
  EXPECT_FALSE(rig_.database.in_transaction());
}

}  // namespace
}  // namespace holler::test
