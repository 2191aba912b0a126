#include <future>

#include "broker/store/postgres/jobs/job_tables.h"
#include "broker/store/postgres/schema/schema.h"
#include "tests/engine/engine_fixture.h"
#include "tests/store/postgres_fixture.h"
#include "tests/support/wait.h"

namespace holler::store {
namespace {

INSTANTIATE_TEST_SUITE_P(Postgres, StoreContract,
                         testing::Values(Backend{"Shared", in_postgres, true}),
                         [](const auto& backend) { return backend.param.name; });

class PostgresJobs : public PostgresFixture {
 protected:
  // Appends one message to the fixture's queue and to `to`.
  void fan_out(const std::string& payload, QueueId to) {
    const OwnedMessage content{"topic", payload};
    jobs().append(std::vector<NewJob>{{queue, &content}, {to, &content}}, now);
  }
};

TEST_F(PostgresJobs, ADamagedJobIsSetAsideAndFreesItsKey) {
  add("damaged", {.key = "k"});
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

TEST_F(PostgresJobs, AClaimSkipsWhatAnOpenTransactionHasTaken) {
  for (const char* payload : {"a", "b", "c"}) add(payload);
  store->commit();
  EXPECT_THAT(payloads(claim(1)), testing::ElementsAre("a"));
  const auto other = open_broker();
  EXPECT_THAT(payloads(other->jobs().claim(queue, kAll, now).jobs), testing::ElementsAre("b", "c"));
  other->commit();
  store->commit();
  EXPECT_EQ(counts(), Counts{.held = 3});
}

TEST_F(PostgresJobs, AnExpiredBrokerLosesItsJobsAndItsOpenTransaction) {
  add("job");
  const std::vector<Job> held = claim();
  store->commit();
  const auto other = open_broker();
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
  const auto other = open_broker();
  const Time later = now + 24h;
  store->sharing()->poll(now);
  other->sharing()->poll(later);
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
  postgres::Connection frozen({.url = database_for(scratch.path()), .idle_timeout = Duration(300)});
  frozen.query("SELECT lock_exclusive()");
  add("job", {.key = "k"});
  EXPECT_TRUE(store->commit());
  EXPECT_THROW(frozen.commit(), StoreError);
}

TEST(PostgresPlans, NoStepReadsALongQueueWhateverTheStatisticsSay) {
  for (const char* key : {"", "k"}) {
    postgres::StoreContext session{
        .connection = postgres::Connection({test::Postgres::shared().create_database()}),
        .session_id = 1};
    postgres::prepare_schema(session.connection, postgres::schema_steps());
    postgres::CatalogTables catalog(session);
    postgres::QueueCounts counts(session.connection);
    postgres::PublishIds ids(session);
    postgres::JobTables jobs(session, catalog, counts, ids);
    const QueueId queue = jobs.create_queue({.name = "long"});
    const OwnedMessage content;
    const auto add = [&](std::size_t count, NewJob job) {
      job.queue = queue;
      job.message = &content;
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

    const LastingId late = jobs.mark() - 10;
    const std::int64_t before_lookups = rows_read();
    EXPECT_TRUE(jobs.claim_job(queue, late, kStart));
    EXPECT_TRUE(jobs.find(queue, late, kStart));
    EXPECT_FALSE(jobs.find(queue, late + 1000, kStart));
    for (const JobState state :
         {JobState::kReady, JobState::kDelayed, JobState::kBehindKey, JobState::kHeld}) {
      const JobStore::Page first = jobs.list(queue, state, {}, {1, 100}, kStart);
      ASSERT_TRUE(first.next);
      jobs.list(queue, state, first.next, {2, 100}, kStart);
      jobs.list(queue, state, JobStore::Cursor{first.next->rank, late}, {2, 100}, kStart);
    }
    jobs.counts_of_all(kStart);
    EXPECT_LT(rows_read() - before_lookups, 300);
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
                      "UNION ALL SELECT FROM queue_counts) left_over")
                .number(),
            0);
}

TEST_F(PostgresJobs, APayloadForAThousandQueuesIsWrittenOnce) {
  const OwnedMessage content{"topic", std::string(core::kMiB, 'x')};
  std::vector<NewJob> copies;
  copies.reserve(1000);
  for (int at = 0; at < 1000; ++at) {
    copies.push_back({jobs().create_queue({.name = std::to_string(at)}), &content});
  }
  jobs().append(copies, now);
  store->commit();
  EXPECT_LT(sql.query("SELECT pg_total_relation_size('bodies') + pg_total_relation_size('jobs')")
                .number(),
            2 * core::kMiB);
  EXPECT_EQ(bytes_counted(), content.size());

  for (const NewJob& copy : copies) jobs().drop_queue(copy.queue);
  tidy();
  for (const char* table : {"jobs", "bodies", "shared_bodies", "queue_counts WHERE queue > 0"}) {
    EXPECT_EQ(rows_in(table), 0) << table;
  }
}

// With plain updates of the reference counts, this would block, and then deadlock.
TEST_F(PostgresJobs, BrokersReleaseSharedPayloadsInOppositeOrdersWithoutWaiting) {
  const QueueId second = jobs().create_queue({.name = "second"});
  for (const char letter : {'a', 'b'}) fan_out(std::string(kSharedPayloadBytes, letter), second);
  const std::vector<Job> here = claim();
  store->commit();
  const auto other = open_broker();
  const std::vector<Job> there = other->jobs().claim(second, kAll, now).jobs;
  other->commit();
  for (const std::size_t at : {0U, 1U}) {
    settle({here.at(at)});
    counts();  // Waits for the statement.
    other->jobs().settle(std::vector<Settlement>{{second, there.at(1 - at).id}}, now);
    other->jobs().counts(second, now);
  }
  store->commit();
  other->commit();
  EXPECT_EQ(rows_in("pending_releases"), 2);
  EXPECT_EQ(rows_in("bodies"), 2);
  tidy();
  for (const char* table : {"pending_releases", "shared_bodies", "bodies"}) {
    EXPECT_EQ(rows_in(table), 0) << table;
  }
  EXPECT_EQ(bytes_counted(), 0);
}

TEST_F(PostgresJobs, AReleaseThatIsRolledBackLeavesThePayloadForItsJob) {
  const QueueId second = jobs().create_queue({.name = "second"});
  const std::string payload(kSharedPayloadBytes, 'x');
  fan_out(payload, second);
  store->commit();
  const auto other = open_broker();
  const std::vector<Job> there = other->jobs().claim(second, kAll, now).jobs;
  settle(claim());
  counts();  // Waits for the statement.
  other->jobs().settle(std::vector<Settlement>{{second, there.at(0).id}}, now);
  other->commit();
  store->rollback();
  tidy();
  const std::vector<Job> held = claim();
  EXPECT_THAT(payloads(held), testing::ElementsAre(payload));
  settle(held);
  store->commit();
  EXPECT_EQ(rows_in("bodies"), 0);
}

TEST_F(PostgresJobs, ADamagedSharedPayloadIsSetAsideWithEachJobAndThenFreed) {
  const QueueId second = jobs().create_queue({.name = "second"});
  fan_out(std::string(kSharedPayloadBytes, 'x'), second);
  store->commit();
  sql.execute("UPDATE bodies SET record = set_byte(record, 500, 0)");
  for (const QueueId each : {queue, second}) {
    EXPECT_THAT(jobs().claim(each, kAll, now).jobs, testing::IsEmpty());
  }
  store->commit();
  EXPECT_EQ(store->damaged_count(), 2);
  EXPECT_EQ(rows_in("bodies"), 0);
}

TEST_F(PostgresJobs, TruncatingTheJobsLeavesNoSharedPayloadBehind) {
  fan_out(std::string(kSharedPayloadBytes, 'x'), jobs().create_queue({.name = "second"}));
  store->commit();
  sql.execute("TRUNCATE jobs");
  for (const char* table : {"bodies", "shared_bodies", "queue_counts"}) {
    EXPECT_EQ(rows_in(table), 0) << table;
  }
}

TEST_F(PostgresJobs, AJobClaimedOutOfOrderIsSettledWhileAnotherBrokerUnblocksIt) {
  for (const auto action : {Settlement::Action::kRemove, Settlement::Action::kReturn}) {
    add("first", {.key = "k"});
    add("second", {.key = "k"});
    const LastingId behind = jobs().peek(queue, kAll, now).at(1).lasting_id;
    const Job second = jobs().claim_job(queue, behind, now).value();
    store->commit();
    const auto other = open_broker();
    const Job first = other->jobs().claim(queue, kAll, now).jobs.at(0);
    other->sharing()->lock_catalog();
    auto settling = std::async(std::launch::async, [&] {
      settle({second}, {.action = action});
      store->commit();
    });
    EXPECT_TRUE(test::wait_until([&] { return rows_in("pg_locks WHERE NOT granted") > 0; }));
    other->jobs().settle(std::vector<Settlement>{{queue, first.id}}, now);
    other->commit();
    settling.get();
    EXPECT_EQ(drain(), action == Settlement::Action::kReturn ? 1 : 0);
  }
}

TEST_F(PostgresJobs, QueuesThatHaveBecomeEmptyLeaveNoCountsToScan) {
  for (int at = 0; at < 150; ++at) {
    queue = jobs().create_queue({.name = std::to_string(at)});
    add("job");
    settle(claim());
  }
  add("stays");
  tidy();
  EXPECT_EQ(rows_in("queue_counts"), 1);
  EXPECT_EQ(counts(), Counts{.waiting = 1});
}

TEST_F(PostgresJobs, DamagedSettingsAreAnErrorThatNamesTheQueue) {
  jobs().update_queue({.id = queue, .settings = "settings"});
  store->commit();
  sql.execute("UPDATE queues SET settings = set_byte(settings, 0, 0)");
  EXPECT_THAT(error_of([this] { jobs().queues(); }).what(),
              testing::ContainsRegex("work.* damaged"));
}

}  // namespace

}  // namespace holler::store

namespace holler::engine {

// For the engine's model test.
std::unique_ptr<store::Store> open_engine_store(const std::filesystem::path& directory) {
  if (std::filesystem::create_directory(directory)) {
    store::write_file(directory / "url", test::Postgres::shared().create_database());
  }
  return postgres::open({.url = store::read_file(directory / "url")});
}

}  // namespace holler::engine
