// What brokers that share a store learn of each other's use of queues.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "broker/store/shared_store.h"
#include "broker/store/store.h"
#include "tests/store/fixture.h"
#include "tests/store/postgres_fixture.h"
#include "tests/support/wait.h"

namespace holler::store {
namespace {

// The fixture's store looks at what `other` reports.
class PostgresUsage : public PostgresFixture {
 protected:
  using Reports = std::vector<SharedStore::OwnUsage>;
  static constexpr Duration kHour = std::chrono::hours(1);

  static void report(Store& broker, const Reports& queues) {
    broker.sharing()->report_usage(queues);
    broker.commit();
  }
  static Reports one_consumer_on(const std::vector<QueueId>& queues) {
    Reports reports;
    for (const QueueId each : queues) reports.push_back({each, 1});
    return reports;
  }
  static auto has_consumers(std::size_t count, bool is_exclusive = false) {
    return testing::FieldsAre(count, is_exclusive, testing::_, testing::_);
  }

  SharedStore::Usage usage() {
    const SharedStore::Usage found = store->sharing()->usage(queue);
    store->commit();
    return found;
  }
  Duration idle() { return usage().idle.value_or(Duration::max()); }
  auto listing() { return store->sharing()->other_consumers(); }

  void pass_an_hour() {
    sql.execute(
        "UPDATE queue_usage SET used = used - interval '1 hour';"
        "UPDATE store SET epoch_start = epoch_start - interval '1 hour', "
        "written_by = pg_current_xact_id()::xid");
  }

  // `end` ends the session of `other`, which has had the queue to itself for an hour.
  void check_end_of_session(const auto& end) {
    report(*other, {{queue, 1, true}});
    pass_an_hour();
    ASSERT_THAT(usage(), has_consumers(1, true));
    end();
    ASSERT_TRUE(test::wait_until([this] { return usage().consumers == 0; }));
    EXPECT_THAT(usage(), testing::FieldsAre(0, false, Duration::zero(), true));
    EXPECT_THAT(listing(), testing::IsEmpty());
    tidy();
    EXPECT_TRUE(usage().has_lost_broker);
    EXPECT_EQ(rows_in("queue_usage WHERE session <> 0"), 0);
    EXPECT_LT(idle(), kHour);
    pass_an_hour();
    EXPECT_GE(idle(), kHour);
    EXPECT_FALSE(usage().has_lost_broker);
  }

  std::unique_ptr<Store> other = open_broker();
};

TEST_F(PostgresUsage, ABrokerSeesTheSumOfWhatTheOthersHaveCommitted) {
  const QueueId second = jobs().create_queue({.name = "second"});
  store->commit();
  other->sharing()->report_usage(Reports{{queue, 9}});
  other->jobs().mark();  // Waits for the statement.
  EXPECT_THAT(usage(), testing::FieldsAre(0, false, testing::Eq(std::nullopt), false));
  other->rollback();

  const auto third = open_broker();
  report(*store, {{queue, 100, true}});
  report(*other, {{queue, 2}, {second, 1}});
  report(*third, {{queue, 3}});
  EXPECT_THAT(usage(), has_consumers(5));
  EXPECT_THAT(listing(),
              testing::UnorderedElementsAre(testing::Pair(queue, 5), testing::Pair(second, 1)));

  report(*other, {{queue, 7}, {queue, 2, true}, {second, 0}});
  EXPECT_THAT(usage(), has_consumers(5, true));
  report(*other, {{queue, 0, true}});
  EXPECT_THAT(usage(), has_consumers(3));
  EXPECT_THAT(listing(), testing::ElementsAre(testing::Pair(queue, 3)));
}

TEST_F(PostgresUsage, AQueueIsIdleFromTheLastReportOrConsumerOfAnyBroker) {
  for (Store* broker : {other.get(), store.get(), other.get()}) {
    report(*broker, {{queue, 0}});
    EXPECT_LT(idle(), kHour);
    pass_an_hour();
    EXPECT_THAT(idle(), testing::AllOf(testing::Ge(kHour / 2), testing::Lt(2 * kHour)));
  }
  report(*other, {{queue, 1}});
  pass_an_hour();
  EXPECT_EQ(idle(), Duration::zero());
  report(*other, {{queue, 0}});
  EXPECT_LT(idle(), kHour);
}

TEST_F(PostgresUsage, RepeatedUsesAreSeldomWrittenAndYetCount) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (int round = 0; round < 50; ++round) {
    const Clock::time_point before = Clock::now();
    report(*other, {{queue, 0}});
    const Duration found = idle();
    EXPECT_LE(found, Clock::now() - before);
  }
  EXPECT_LE(sql.query("SELECT updates FROM queue_usage").number(),
            1 + ((Clock::now() - start) / Duration(250)));
  EXPECT_TRUE(test::wait_until([this] { return idle() > Duration::zero(); }));
}

TEST_F(PostgresUsage, AnOrderlyStopEndsConsumersAndCountsAsAUse) {
  check_end_of_session([this] { other.reset(); });
}

TEST_F(PostgresUsage, LeavingEndsConsumersAndCountsAsAUse) {
  check_end_of_session([this] { other->sharing()->leave(); });
}

TEST_F(PostgresUsage, AnExpiredLeaseEndsConsumersAndCountsAsAUse) {
  check_end_of_session([this] {
    sql.execute("UPDATE brokers SET lease = '0' WHERE id = (SELECT max(id) FROM brokers)");
  });
}

TEST_F(PostgresUsage, SessionsThatEndWithoutConsumersLeaveOneRowWithTheLastUse) {
  report(*other, {{queue, 0}});
  pass_an_hour();
  for (int session = 0; session < 3; ++session) report(*open_broker(), {{queue, 0}});
  pass_an_hour();
  tidy();
  other.reset();
  tidy();
  EXPECT_EQ(rows_in("queue_usage"), 1);
  EXPECT_THAT(idle(), testing::AllOf(testing::Ge(kHour), testing::Lt(2 * kHour)));
}

TEST_F(PostgresUsage, AnEndedSessionIsFoundAtOnceAmongManyQueues) {
  const std::vector<QueueId> queues = create_queues(250);
  report(*store, one_consumer_on(queues));
  report(*other, one_consumer_on({queue, queues.back()}));
  tidy();
  EXPECT_FALSE(store->tidy(now));  // This leaves the sweep between the two rows of `other`.
  other.reset();
  tidy();
  EXPECT_EQ(rows_in("queue_usage WHERE consumers > 0"), 250);

  for (const QueueId each : queues) jobs().drop_queue(each);
  tidy();
  EXPECT_EQ(rows_in("queue_usage"), 1);
}

// All these transactions are open at once on one thread, so any wait would fail the test.
TEST_F(PostgresUsage, ReportsInAnyOrderWaitNeitherForEachOtherNorForADrop) {
  std::vector<QueueId> queues = create_queues(2);
  add("job");
  store->commit();
  const auto third = open_broker();
  report(*other, one_consumer_on({queue, queues.front()}));
  queues.push_back(queue);
  for (std::size_t at = 0; at < queues.size(); ++at) {
    other->sharing()->report_usage(Reports{{queues[at], 2}});
    third->sharing()->report_usage(Reports{{queues[queues.size() - 1 - at], 2}});
    for (Store* broker : {other.get(), third.get()}) broker->jobs().claim(queue, kAll, now);
    jobs().drop_queue(queues[at]);
    store->tidy(now);
  }
  report(*other, one_consumer_on(queues));
  store->commit();
  third->commit();
  EXPECT_THAT(usage(), testing::FieldsAre(0, false, testing::Eq(std::nullopt), false));
  EXPECT_THAT(listing(), testing::IsEmpty());

  third->sharing()->leave();
  EXPECT_TRUE(test::wait_until([this] {
    other->tidy(now);
    other->commit();
    return rows_in("queue_usage") == 0;
  }));
  report(*other, {{queue, 1}});
  EXPECT_EQ(rows_in("queue_usage"), 0);
}

TEST_F(PostgresUsage, TidyingADroppedQueueDoesNotHoldUpAReport) {
  report(*other, {{queue, 1}});
  const QueueId second = jobs().create_queue({.name = "second"});
  store->commit();
  jobs().drop_queue(queue);
  store->tidy(now);
  report(*other, {{second, 1}, {queue, 2}});
  store->rollback();
  EXPECT_THAT(usage(), has_consumers(2));
}

}  // namespace
}  // namespace holler::store
