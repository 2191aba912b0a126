#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <future>

#include "broker/store/postgres/open.h"
#include "broker/store/postgres/schema/schema.h"
#include "tests/support/postgres.h"

namespace holler::postgres {
namespace {

class PostgresSchema : public testing::Test {
 protected:
  void prepare(const std::vector<std::string>& steps) {
    Connection own({url});
    prepare_schema(own, steps);
  }

  std::string url = test::Postgres::shared().create_database();
  Connection connection{{url}};
};

TEST_F(PostgresSchema, BrokersThatStartTogetherMigrateOnceAndAnOlderOneIsRefused) {
  std::vector<std::string> steps = schema_steps();
  for (const char* step : {"CREATE TABLE later (n int)", "INSERT INTO later VALUES (1)"}) {
    steps.emplace_back(step);
    std::array<std::future<void>, 3> brokers;
    for (auto& broker : brokers) broker = std::async(std::launch::async, [&] { prepare(steps); });
    for (auto& broker : brokers) broker.get();
  }
  EXPECT_EQ(connection.query("SELECT count(*) FROM later").number(), 1);
  EXPECT_THAT([&] { prepare(schema_steps()); },
              testing::ThrowsMessage<store::StoreError>(testing::HasSubstr("newer broker")));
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
    EXPECT_EQ(other.query("SHOW synchronous_commit").bytes(0, 0), used);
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
