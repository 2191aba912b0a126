// What only the frozen stores from version 4 on hold. postgres_format_test.py checks the rest.

#include "tests/store/postgres_fixture.h"

namespace holler::store {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

// NOLINTNEXTLINE(misc-multiple-inheritance): it is how GoogleTest gives a fixture a parameter.
class PostgresFormat : public StoreFixture, public testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(Version, PostgresFormat, testing::Values(4, 5),
                         testing::PrintToStringParamName());

TEST_P(PostgresFormat, OpensWithItsSecondNamespace) {
  postgres::Connection({.url = database_for(scratch.path()), .autocommit = true})
      .execute(read_file(POSTGRES_FORMAT_PREFIX + std::to_string(GetParam()) + ".sql"));
  store = in_postgres(scratch.path(), 0);
  ASSERT_THAT(store->namespaces(), ElementsAre(FieldsAre(0, "/"), FieldsAre(testing::_, "team")));
  const NamespaceId team = store->namespaces().back().id;
  EXPECT_TRUE(jobs().remembers("id", now, team));
  EXPECT_EQ(store->retained().get(team, "topic", now).value().value, "last value");
  EXPECT_EQ(store->sessions().get(team, "client", now).value().value, "state");
  EXPECT_THAT(store->history().read_last("t", 9, now, team)->next(kAll, now).messages,
              ElementsAre(FieldsAre(testing::_, OwnedMessage{"t", "of the team"})));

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

}  // namespace
}  // namespace holler::store
