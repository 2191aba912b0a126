// What retained values and sessions in PostgreSQL do beyond the contract.

#include <future>

#include "tests/store/postgres_fixture.h"
#include "tests/support/wait.h"

namespace holler::store {
namespace {

class PostgresKeyValues : public PostgresFixture {
 protected:
  // One entry to a page.
  Strings values_under(const std::string& prefix) {
    Strings values;
    for (std::optional<std::string> from = ""; from;) {
      const KeyValueStore::Page page = store->retained().scan(0, prefix, *from, {1, 9}, now);
      for (const auto& entry : page.entries) values.push_back(entry.value);
      from = page.next;
    }
    return values;
  }
};

TEST_F(PostgresKeyValues, KeysTooLongForAnIndexKeepTheirOrder) {
  std::string start;
  for (std::uint64_t at = 1; start.size() < 20'000; ++at) {
    start += std::to_string(at * at * at * 7919);
  }
  for (const char* end : {"b2", "c", "a", "b1", ""}) store->retained().put(0, {start + end, end});
  store->retained().put(0, {start.substr(0, 1000), "short"});
  store->retained().erase(0, start + "a");
  store->commit();
  EXPECT_THAT(values_under(""), testing::ElementsAre("short", "", "b1", "b2", "c"));
  EXPECT_THAT(values_under(start + "b"), testing::ElementsAre("b1", "b2"));
  EXPECT_EQ(store->retained().get(0, start + "c", now).value().value, "c");
}

TEST_F(PostgresKeyValues, ADamagedEntryIsSetAsideOnce) {
  for (const char* key : {"a", "b"}) store->retained().put(0, {key, key});
  store->commit();
  sql.execute("UPDATE retained SET record = set_byte(record, 0, 0) WHERE head = 'a'");
  EXPECT_THAT(values_under(""), testing::ElementsAre("b"));
  EXPECT_FALSE(store->retained().get(0, "a", now));
  EXPECT_EQ(store->damaged_count(), 1);
}

TEST_F(PostgresKeyValues, BrokersThatWriteTheSameKeysInOppositeOrdersDoNotDeadlock) {
  const auto other = open_broker();
  const auto write = [this](Store& broker, const char* key, const char* value) {
    broker.retained().put(0, {key, value});
    broker.retained().get(0, key, now);  // Sends the write.
  };
  write(*store, "a", "first");
  auto second = std::async(std::launch::async, [&] {
    for (const char* key : {"b", "a"}) write(*other, key, "second");
    other->commit();
  });
  EXPECT_TRUE(test::wait_until([&] { return rows_in("pg_locks WHERE NOT granted") > 0; }));
  write(*store, "b", "first");
  store->commit();
  second.get();
  EXPECT_THAT(values_under(""), testing::ElementsAre("second", "second"));
}

TEST_F(PostgresKeyValues, EntriesTakeRoomUntilTheyAreGone) {
  store = in_postgres(scratch.path(), 100'000);
  const std::string value(40'000, 'x');
  store->retained().put(0, {"key", value, now + Duration(5)});
  store->sessions().put(0, {"key", value});
  EXPECT_FALSE(store->has_room(value.size()));
  store->commit();
  EXPECT_FALSE(store->has_room(value.size()));
  now += Duration(5);
  tidy();
  EXPECT_TRUE(store->has_room(value.size()));
  store->commit();
  sql.execute("TRUNCATE client_sessions");
  EXPECT_EQ(bytes_counted(), 0);
}

}  // namespace
}  // namespace holler::store
