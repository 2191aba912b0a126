// What only the frozen stores from version 4 on hold. postgres_format_test.py checks the rest.

#include <chrono>

#include "tests/store/postgres_fixture.h"

namespace holler::store {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// NOLINTNEXTLINE(misc-multiple-inheritance): it is how GoogleTest gives a fixture a parameter.
class PostgresFormat : public StoreFixture, public testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(Version, PostgresFormat, testing::Values(4, 5, 6, 7),
                         testing::PrintToStringParamName());

TEST_P(PostgresFormat, OpensWithItsSecondNamespace) {
  postgres::Connection({.url = database_for(scratch.path()), .autocommit = true})
      .execute(read_file(POSTGRES_FORMAT_PREFIX + std::to_string(GetParam()) + ".sql"));
  store = in_postgres(scratch.path(), 0);
  ASSERT_THAT(store->namespaces(), ElementsAre(FieldsAre(0, "/"), FieldsAre(testing::_, "team")));
  const NamespaceId team = store->namespaces().back().id;
  EXPECT_GT(store->bytes_in(team), 2 * 160 + 200) << "two jobs and a kept message";
  EXPECT_TRUE(jobs().remembers("id", now, team));
  EXPECT_EQ(store->retained().get(team, "topic", now).value().value, "last value");
  EXPECT_EQ(store->sessions().get(team, "client", now).value().value, "state");
  EXPECT_THAT(store->history().read_last("t", 9, now, team)->next(kAll, now).messages,
              ElementsAre(FieldsAre(testing::_, OwnedMessage{"t", "of the team"}, testing::_)));

  std::map<std::string, QueueRecord> queues;
  for (const QueueRecord& record : jobs().queues()) {
    if (record.namespace_id == team) queues[record.name] = record;
  }
  EXPECT_EQ(queues.at("b").settings, "\x08\x01");  // Only `durable` is set.
  const Job moved = jobs().peek(queues.at("failed").id, kAll, now).at(0);
  EXPECT_EQ(moved.last_error, "it broke");
  // It was appended just before its copy in `b`, and has kept that id.
  EXPECT_TRUE(jobs().find(queues.at("b").id, moved.lasting_id + 1, now));
  for (const char* name : {"failed", "b"}) {
    queue = queues.at(name).id;
    EXPECT_THAT(peek(), ElementsAre(std::string(1100, 's')));
    EXPECT_EQ(drain(), 1);
  }
}

using PostgresFormatSix = StoreFixture;

// In the dump, a session with a long lease has queue 2 to itself, and queue 3 was used earlier.
TEST_F(PostgresFormatSix, ARestoreBringsNoConsumerBackAndCountsAsAUse) {
  postgres::Connection sql({.url = database_for(scratch.path()), .autocommit = true});
  sql.execute(read_file(POSTGRES_FORMAT_PREFIX "6.sql"));
  sql.execute("UPDATE holler.queue_usage SET used = now() - interval '1 day'");
  store = in_postgres(scratch.path(), 0);
  for (int round = 0; round < 2; ++round, tidy()) {
    EXPECT_THAT(store->sharing()->other_consumers(), testing::IsEmpty());
    for (const QueueId used : {2, 3}) {
      EXPECT_THAT(
          store->sharing()->usage(used),
          FieldsAre(0, false, testing::Optional(testing::Lt(std::chrono::hours(1))), testing::_));
    }
  }
  EXPECT_EQ(sql.query("SELECT max(session) FROM holler.queue_usage").number(), 0);
}

}  // namespace
}  // namespace holler::store
