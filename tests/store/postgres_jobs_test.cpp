#include <map>

#include "broker/store/postgres/connection.h"
#include "broker/store/postgres/open.h"
#include "tests/store/fixture.h"
#include "tests/support/postgres.h"
#include "tests/support/wait.h"

namespace holler::queue {
namespace {

// Each directory stands for a database.
const std::string& url_for(const std::filesystem::path& directory) {
  static std::map<std::filesystem::path, std::string> urls;
  std::string& url = urls[directory];
  if (url.empty()) url = test::Postgres::shared().create_database();
  return url;
}

std::unique_ptr<Store> in_postgres(const std::filesystem::path& directory, std::size_t max_bytes) {
  return postgres::open({.url = url_for(directory), .max_bytes = max_bytes});
}

INSTANTIATE_TEST_SUITE_P(Postgres, StoreContract,
                         testing::Values(Backend{"Shared", in_postgres, true}),
                         [](const auto& backend) { return backend.param.name; });

class PostgresJobs : public StoreFixture {
 protected:
  PostgresJobs() {
    store = in_postgres(scratch.path(), 0);
    create_queue();
    store->commit();
  }

  postgres::Connection sql{{.url = url_for(scratch.path()), .autocommit = true}};
};

TEST_F(PostgresJobs, ADamagedJobIsSetAsideAndFreesItsKey) {
  add("spoilt", {.key = "k"});
  add(std::string(5000, 'x'), {.key = "k"});
  add("sound", {.key = "k"});
  store->commit();
  sql.execute(
      "UPDATE jobs SET record = set_byte(record, 8, 0) WHERE NOT behind;"
      "UPDATE bodies SET record = set_byte(record, 4000, 0)");
  Strings handed_out;
  for (int round = 0; round < 3; ++round) handed_out = payloads(claim());
  EXPECT_THAT(handed_out, testing::ElementsAre("sound"));
  EXPECT_EQ(store->damaged_count(), 2);
  EXPECT_EQ(counts(), Counts{.held = 1});
}

TEST_F(PostgresJobs, AClaimPassesOverWhatAnOpenTransactionHasTaken) {
  for (const char* payload : {"a", "b", "c"}) add(payload);
  store->commit();
  EXPECT_THAT(payloads(claim(1)), testing::ElementsAre("a"));
  const auto other = in_postgres(scratch.path(), 0);
  EXPECT_THAT(payloads(other->jobs().claim(queue, kAll, now).jobs), testing::ElementsAre("b", "c"));
  other->commit();
  store->commit();
  EXPECT_EQ(counts(), Counts{.held = 3});
}

TEST_F(PostgresJobs, ALapsedBrokerLosesItsJobsAndItsOpenTransaction) {
  add("job");
  const std::vector<Job> held = claim();
  store->commit();
  const auto other = in_postgres(scratch.path(), 0);
  settle(held);
  store->sharing()->lock_catalog();
  sql.execute("UPDATE brokers SET lease = '0' WHERE id = (SELECT min(id) FROM brokers)");
  std::vector<Job> again;
  ASSERT_TRUE(test::wait_until([&] {
    other->tidy(now);
    again = other->jobs().claim(queue, kAll, now).jobs;
    other->commit();
    return !again.empty();
  }));
  EXPECT_EQ(again.at(0).attempts, 2);
  EXPECT_EQ(error_of([&] { store->commit(); }).kind(), StoreError::Kind::kUndone);
}

TEST_F(PostgresJobs, DelaysHoldBetweenBrokersWhoseClocksDiffer) {
  using namespace std::chrono_literals;
  const auto other = in_postgres(scratch.path(), 0);
  const Time later = now + 24h;
  store->sharing()->check_in(now);
  other->sharing()->check_in(later);
  add("job", {.delay = 1h});
  store->commit();
  EXPECT_THAT(other->jobs().claim(queue, kAll, later + 59min).jobs, testing::IsEmpty());
  EXPECT_THAT(other->jobs().claim(queue, kAll, later + 61min).jobs, testing::SizeIs(1));
}

TEST_F(PostgresJobs, TidyingLeavesNothingOfADroppedQueue) {
  add_many(3, 5000, {.key = "k"});
  claim();
  jobs().drop_queue(queue);
  tidy();
  EXPECT_EQ(sql.query("SELECT count(*) FROM (SELECT FROM jobs UNION ALL SELECT FROM bodies "
                      "UNION ALL SELECT FROM tallies) left_over")
                .number(),
            0);
}

}  // namespace
}  // namespace holler::queue
