#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "broker/store/postgres/import.h"
#include "broker/store/postgres/open.h"
#include "broker/store/postgres/schema/schema.h"
#include "tests/support/postgres.h"
#include "tests/support/wait.h"

namespace holler::postgres {
namespace {

class PostgresSchema : public testing::Test {
 protected:
  void prepare(const std::vector<SchemaStep>& steps) {
    Connection own({url});
    prepare_schema(own, steps);
  }

  // A store of version 3 with one job.
  void make_old_store() {
    prepare(steps_to_v3());
    connection.execute(kOldAppend);
    connection.commit();
  }
  std::int64_t number(std::string_view sql) {
    return Connection({.url = url, .autocommit = true}).query(sql).number();
  }

  static constexpr const char* kOldAppend =
      "INSERT INTO jobs SELECT 1, nextval('places'), 0, 0, 0, 0, 1, 1, 0, false, NULL, NULL, '', "
      "'x'";
  static constexpr const char* kOldJoin =
      "INSERT INTO brokers SELECT nextval('broker_ids'), pid, backend_start, now(), '8 s', 0 "
      "FROM pg_stat_get_activity(pg_backend_pid())";

  std::string url = test::Postgres::shared().create_database();
  Connection connection{{url}};
};

TEST_F(PostgresSchema, BrokersThatStartTogetherMigrateOnceAndAnOlderOneIsRefused) {
  std::vector<SchemaStep> steps = schema_steps();
  for (const char* step : {"CREATE TABLE later (n int)", "INSERT INTO later VALUES (1)"}) {
    steps.push_back({.scripts = {step}});
    std::array<std::future<void>, 3> brokers;
    for (auto& broker : brokers) broker = std::async(std::launch::async, [&] { prepare(steps); });
    for (auto& broker : brokers) broker.get();
  }
  EXPECT_EQ(connection.query("SELECT count(*) FROM later").number(), 1);
  EXPECT_THAT([&] { prepare(schema_steps()); },
              testing::ThrowsMessage<store::StoreError>(testing::HasSubstr("newer broker")));
}

TEST_F(PostgresSchema, EachStepCountsItsObjectsExactly) {
  const std::vector<SchemaStep> steps = schema_steps();
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    prepare({steps.begin(), step + 1});
    const std::string own = "FROM pg_class c WHERE relnamespace = 'holler'::regnamespace";
    EXPECT_EQ(number("SELECT count(*) " + own + " AND relkind IN ('r', 'i', 'S')"),
              step->objects.relations);
    EXPECT_EQ(number("SELECT sum((SELECT count(*) FROM pg_trigger WHERE tgrelid = c.oid AND NOT "
                     "tgisinternal) + "
                     "(SELECT count(*) FROM pg_constraint WHERE conrelid = c.oid AND contype = "
                     "'f'))::bigint " +
                     own),
              step->objects.triggers);
  }
}

TEST_F(PostgresSchema, AnUpgradeRewritesNoJobAndReportsProgress) {
  make_old_store();
  const char* location =
      "SELECT hashtext((pg_relation_filenode('jobs'), ctid, xmin)::text) FROM jobs";
  const std::int64_t before = number(location);
  std::vector<std::string> log;
  prepare_schema(connection, schema_steps(), 0, [&](auto line) { log.emplace_back(line); });
  EXPECT_EQ(number(location), before);
  EXPECT_THAT(log, testing::Contains(testing::HasSubstr("from version 3 to ")));
  EXPECT_EQ(connection.query("SHOW statement_timeout").bytes(0), "12s");
}

TEST_F(PostgresSchema, AnUpgradeOutlastsTheStatementTimeoutAndGoesOnReporting) {
  make_old_store();
  Connection dump({.url = url, .idle_timeout = std::chrono::minutes(1)});
  dump.execute("LOCK TABLE jobs IN ACCESS SHARE MODE");
  connection.set_timeout(kProgressInterval / 2);
  std::vector<std::string> log;
  prepare_schema(connection, schema_steps(), 0, [&](std::string_view line) {
    log.emplace_back(line);
    if (log.size() == 2) dump.commit();
  });
  EXPECT_THAT(log.at(1), testing::ContainsRegex("part . of .* of version 4, after [0-9]+ s"));
}

TEST_F(PostgresSchema, AnUpgradeEndsAnOlderBrokersSessionAndRejectsItsStatements) {
  make_old_store();
  connection.execute(kOldJoin);
  connection.commit();
  connection.execute(kOldAppend);
  prepare(schema_steps());
  EXPECT_THROW(connection.commit(), store::StoreError);
  EXPECT_EQ(number("SELECT count(*) FROM jobs"), 1);
  for (const char* statement :
       {kOldJoin, kOldAppend, "SELECT take_turn()", "SELECT take_out(1, '{}', 0, '', 0)"}) {
    EXPECT_THROW(Connection({url}).execute(statement), store::StoreError) << statement;
  }
}

TEST_F(PostgresSchema, ACommitThatWaitsForAnEarlierOneOfItsBrokerKeepsOneRow) {
  prepare(schema_steps());
  connection.execute("SELECT mark_commit(7, 1, true); SELECT mark_commit(7, 40, true)");
  connection.commit();
  connection.execute("SELECT mark_commit(7, 70, true)");
  auto later = std::async(std::launch::async,
                          [this] { return number("SELECT 1 FROM mark_commit(7, 71, true)"); });
  EXPECT_TRUE(test::wait_until([this] {
    return number(
               "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = "
               "current_database()") == 1;
  }));
  connection.commit();
  later.get();
  EXPECT_EQ(number("SELECT count(*) FROM last_commits"), 1);
  EXPECT_EQ(number("SELECT number FROM last_commits"), 71);
}

TEST_F(PostgresSchema, ShortSessionsLeaveFewHoldersBehind) {
  prepare(schema_steps());
  for (int session = 1; session <= 200; ++session) {
    connection.execute(
        fmt::format("SELECT set_config('holler.session', '{0}', false);"
                    "SELECT merge_counts(ARRAY(SELECT c FROM all_counts() c), 10);"
                    "SELECT add_counts(1, 0, 0, 0, 0, 0, more_holders => "
                    "nummultirange(numrange({0}, {0}, '[]')))",
                    session));
    connection.commit();
  }
  EXPECT_LT(number("SELECT count(*) FROM queue_counts, unnest(holders)"), 64);
}

TEST_F(PostgresSchema, AnUpgradeFromVersionFourFindsJobsInEveryState) {
  const std::vector<SchemaStep> steps = schema_steps();
  prepare({steps.begin(), steps.begin() + 4});
  // Ready, urgent, delayed, held by a session that is gone, and behind the key of that.
  connection.execute(R"(
INSERT INTO jobs
SELECT 1, nextval('places'), 0, due, holder, 0, 1, 1, priority, behind, NULL, key::bytea, '', 'x', NULL,
  false, ''
FROM (VALUES (0, 0, 0, false, NULL), (0, 0, 9, false, NULL), (5, 0, 0, false, NULL),
             (0, 7, 0, false, 'k'), (0, 0, 0, true, 'k')) given (due, holder, priority, behind, key))");
  connection.commit();
  prepare(steps);
  EXPECT_EQ(number("SELECT end_delays(1, 5, 10)"), 1);
  EXPECT_TRUE(number("SELECT end_holds(ARRAY(SELECT c FROM all_counts() c), 10)"));
  EXPECT_EQ(number("SELECT count(*) FROM ready_places(1) r JOIN jobs ON jobs.priority = r.priority "
                   "AND place >= low AND place < high AND NOT behind"),
            4);
  EXPECT_EQ(number("SELECT cardinality(lock_oldest(1, 99, 99, 99, false))"), 5);
  EXPECT_THROW(
      Connection({url}).execute("INSERT INTO brokers VALUES (1, 1, now(), now(), '8 s', 0, 4)"),
      store::StoreError);
}

TEST_F(PostgresSchema, AnUpgradeFromVersionFiveKeepsItsBrokersOut) {
  const std::vector<SchemaStep> steps = schema_steps();
  prepare({steps.begin(), steps.begin() + 5});
  const std::string join = "INSERT INTO brokers VALUES (1, 1, now(), now(), '8 s', 0, 5)";
  connection.execute(join);
  connection.commit();
  prepare(steps);
  EXPECT_EQ(number("SELECT count(*) FROM brokers"), 0);
  EXPECT_THROW(Connection({url}).execute(join), store::StoreError);
}

TEST_F(PostgresSchema, AnUpgradeThatIsKilledAtItsEndChangesNothing) {
  make_old_store();
  std::vector<SchemaStep> steps = schema_steps();
  steps.back().convert = [](Connection& upgrading, const auto& /*report_progress*/) {
    EXPECT_EQ(upgrading.query("SELECT count(*) FROM namespaces").number(), 1);
    upgrading.query("SELECT pg_terminate_backend(pg_backend_pid())");
  };
  EXPECT_THROW(prepare(steps), store::StoreError);
  EXPECT_EQ(prepare_schema(connection, steps_to_v3()), 3);
  EXPECT_EQ(prepare_schema(connection, schema_steps()), 3);
  EXPECT_EQ(number("SELECT count(*) FROM jobs"), 1);
}

TEST_F(PostgresSchema, AnImportDoesNotUpgradeAStoreThatItRefuses) {
  make_old_store();
  EXPECT_THAT([&] { import_store(url, [](store::ExportTarget&) {}); },
              testing::ThrowsMessage<store::StoreError>(testing::HasSubstr("already has data")));
  EXPECT_EQ(number("SELECT version FROM schema_version"), 3);
}

TEST_F(PostgresSchema, AFailureEarlyInAPipelineUndoesTheTransaction) {
  connection.execute("CREATE SCHEMA holler; CREATE TABLE numbers (n bigint CHECK (n < 3))");
  connection.commit();
  for (const int n : {-1, 3, 2}) connection.send("INSERT INTO numbers VALUES ($1)", n);
  EXPECT_THAT([&] { connection.commit(); },
              testing::Throws<store::StoreError>(
                  testing::Property(&store::StoreError::kind, store::StoreError::Kind::kUndone)));
  connection.rollback();
  Numbers numbers;
  for (const int n : {-5, 1}) numbers.add(n);
  connection.send("INSERT INTO numbers SELECT unnest($1 || $2)", numbers, Numbers());
  EXPECT_TRUE(connection.commit());
  EXPECT_EQ(connection.query("SELECT sum(n)::int FROM numbers").number(), -4);
  EXPECT_FALSE(connection.commit());
}

TEST_F(PostgresSchema, CommitsAreNeverLessThanSynchronous) {
  for (const auto& [asked, used] :
       {std::pair{"off", "on"}, {"local", "on"}, {"remote_apply", "remote_apply"}}) {
    Connection other({url + "&options=-csynchronous_commit%3D" + asked});
    EXPECT_EQ(other.query("SHOW synchronous_commit").bytes(0), used);
  }
}

TEST(PostgresUrl, OneThatWouldSpillItsPasswordIsRefusedWithoutIt) {
  EXPECT_EQ(check_url("postgres://me:s%40cret@db:5432/holler?sslmode=require"), std::nullopt);
  for (const char* url :
       {"postgres://me:s@cret@db/x", "postgres://me:cret/s@db/x", "postgres://me:%cret@db/x",
        "postgres://me:cret/x", "mysql://me:cret@db/x"}) {
    EXPECT_THAT(check_url(url), testing::Optional(testing::Not(testing::HasSubstr("cret")))) << url;
  }
}

}  // namespace
}  // namespace holler::postgres
