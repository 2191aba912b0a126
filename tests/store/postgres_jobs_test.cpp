#include <map>

#include "broker/store/postgres/jobs/job_tables.h"
#include "broker/store/postgres/open.h"
#include "broker/store/postgres/schema/schema.h"
#include "tests/engine/engine_fixture.h"
#include "tests/store/fixture.h"
#include "tests/support/postgres.h"
#include "tests/support/wait.h"

namespace holler::store {
namespace {

// Each directory stands for a database.
const std::string& url_for(const std::filesystem::path& directory) {
  static std::map<std::filesystem::path, std::string> urls;
  std::string& url = urls[directory];
  if (url.empty()) url = test::Postgres::shared().create_database();
  return url;
}

std::unique_ptr<Store> in_postgres(const std::filesystem::path& directory, std::size_t max_bytes) {
  return postgres::open({.url = url_for(directory), .max_bytes = max_bytes, .jump_seq = false});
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
  EXPECT_THROW(store->commit(), StoreError);
  EXPECT_EQ(other->jobs().counts(queue, now), Counts{.held = 1});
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

TEST_F(PostgresJobs, ASessionThatEndsDuringItsCommitLeavesTheOutcomeUnknown) {
  sql.execute(R"(
CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(30); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER die AFTER INSERT ON jobs INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION die())");
  add("job");
  EXPECT_EQ(error_of([&] { store->commit(); }).kind(), StoreError::Kind::kUnknown);
}

TEST_F(PostgresJobs, TheServerEndsATransactionThatIsLeftOpen) {
  postgres::Connection frozen({.url = url_for(scratch.path()), .idle_timeout = Duration(300)});
  frozen.query("SELECT take_turn()");
  add("job", {.key = "k"});
  EXPECT_TRUE(store->commit());
  EXPECT_THROW(frozen.commit(), StoreError);
}

TEST(PostgresPlans, NoStepReadsALongQueueWhateverTheStatisticsSay) {
  for (const char* key : {"", "k"}) {
    postgres::Session session{postgres::Connection({test::Postgres::shared().create_database()}),
                              1};
    postgres::prepare_schema(session.connection, postgres::schema_steps());
    postgres::JobTables jobs(session, nullptr);
    const QueueId queue = jobs.create_queue("long", {}, 0);
    const OwnedMessage content;
    const auto add = [&](std::size_t count, NewJob job) {
      job.queue = queue;
      job.content = &content;
      jobs.append(std::vector(count, job), kStart);
    };
    const auto rows_read = [&] {
      return session.connection
          .query(
              "SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class "
              "WHERE relnamespace = 'holler'::regnamespace")
          .number();
    };
    add(3, {.key = key});
    session.connection.execute("ANALYZE jobs");
    for (const NewJob job : {NewJob(), NewJob{.key = "k"}, NewJob{.delay = Duration(9)}}) {
      add(1000, job);
    }

    const std::int64_t before = rows_read();
    add(1, {.key = "other", .priority = 1});
    const JobId job = jobs.claim(queue, {2, 100}, kStart).jobs.at(0).id;
    jobs.settle(std::vector<Settlement>{{.queue = queue, .job = job}}, kStart);
    jobs.peek(queue, {2, 100}, kStart);
    jobs.counts(queue, kStart);
    jobs.expire(queue, kStart - Duration(1), queue, "ttl", kStart);
    jobs.purge(queue, jobs.mark(), 2);
    jobs.tidy(kStart);
    EXPECT_THAT(rows_read() - before, testing::AllOf(testing::Gt(0), testing::Lt(300)));
  }
}

// A step that took longer than the server allows a statement would fail each time it was tried.
TEST_F(PostgresJobs, AStepDeletesOnlySoManyBytes) {
  const auto jobs_left = [&] { return sql.query("SELECT count(*) FROM jobs").number(); };
  add_many(6, 16 * core::kMiB);
  EXPECT_EQ(jobs().purge(queue, jobs().mark(), 1000), 2);
  jobs().drop_queue(queue);
  store->commit();
  EXPECT_TRUE(store->tidy(now));
  store->commit();
  EXPECT_EQ(jobs_left(), 2);
  tidy();
  EXPECT_EQ(jobs_left(), 0);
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

// For the engine's model test.
std::unique_ptr<Store> open_engine_store(const std::filesystem::path& directory) {
  if (std::filesystem::create_directory(directory)) {
    write_file(directory / "url", test::Postgres::shared().create_database());
  }
  return postgres::open({.url = read_file(directory / "url")});
}

}  // namespace holler::store
