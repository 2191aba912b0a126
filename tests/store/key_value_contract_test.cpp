#include "tests/store/fixture.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using Entry = KeyValueStore::Entry;

Strings scan_keys(KeyValueStore& table, std::string_view prefix, Time now, Amount page_size = kAll,
                  NamespaceId namespace_id = kDefaultNamespace) {
  Strings keys;
  for (std::optional<std::string> from = ""; from;) {
    const KeyValueStore::Page page = table.scan(namespace_id, prefix, *from, page_size, now);
    EXPECT_LE(page.entries.size(), page_size.count);
    for (const Entry& entry : page.entries) keys.push_back(entry.key);
    from = page.next;
  }
  return keys;
}

TEST_P(StoreContract, KeepsValuesOfAnyBytes) {
  const std::vector<Entry> entries{{},
                                   {std::string("\0\xff", 2), std::string("\xff\0", 2), now + 1h},
                                   {std::string(10'000, 'k'), std::string(core::kMiB, 'v')}};
  store->retained().put(0, {"", "replaced", now + 1s});
  store->retained().put(0, {"erased", "value"});
  for (const Entry& entry : entries) store->retained().put(0, entry);
  store->retained().erase(0, "erased");
  store->retained().erase(0, "never there");
  EXPECT_TRUE(store->commit());
  store->retained().put(0, {"undone", "value"});
  store->retained().erase(0, "");
  restart();
  for (const Entry& entry : entries) EXPECT_TRUE(store->retained().get(0, entry.key, now) == entry);
  EXPECT_FALSE(store->retained().get(0, "erased", now));
  EXPECT_FALSE(store->retained().get(0, "undone", now));
}

TEST_P(StoreContract, ValuesAreApartByTableAndNamespace) {
  const NamespaceId team = store->create_namespace("team");
  store->retained().put(0, {"k", "retained"});
  store->sessions().put(0, {"k", "session"});
  store->sessions().put(team, {"k", "theirs"});
  store->sessions().put(team, {"l", "theirs"});
  store->retained().erase(team, "k");
  EXPECT_EQ(store->retained().get(0, "k", now).value().value, "retained");
  EXPECT_EQ(store->sessions().get(0, "k", now).value().value, "session");
  EXPECT_EQ(store->sessions().get(team, "k", now).value().value, "theirs");
  EXPECT_THAT(scan_keys(store->sessions(), "", now), ElementsAre("k"));
  EXPECT_THAT(scan_keys(store->retained(), "", now, kAll, team), IsEmpty());
}

TEST_P(StoreContract, ScansAPrefixInPages) {
  KeyValueStore& table = store->retained();
  for (const char* key : {"b", "a\xff\xff", "a", "a.2", "A", "a.1", "a\xff"}) {
    table.put(0, {key, "v"});
  }
  table.put(0, {"a.0", "expired", now});
  for (const Amount page : {Amount{1, 100}, Amount{2, 100}, Amount{100, 1}, kAll}) {
    EXPECT_THAT(scan_keys(table, "a", now, page),
                ElementsAre("a", "a.1", "a.2", "a\xff", "a\xff\xff"));
    EXPECT_THAT(scan_keys(table, "a\xff", now, page), ElementsAre("a\xff", "a\xff\xff"));
    EXPECT_THAT(scan_keys(table, "c", now, page), IsEmpty());
  }
  EXPECT_EQ(table.scan(0, "", "", {100, 1}, now).entries.size(), 1);
}

TEST_P(StoreContract, ExpiredValuesAreInvisibleAndThenDeleted) {
  for (KeyValueStore* table : {&store->retained(), &store->sessions()}) {
    now = kStart;
    for (int i = 0; i < 1100; ++i) table->put(0, {std::to_string(i), "v", now + 1s});
    table->put(0, {"7", "renewed"});
    store->commit();
    EXPECT_TRUE(table->get(0, "1", now + 999ms));
    now += 1s;
    EXPECT_FALSE(table->get(0, "1", now));
    EXPECT_THAT(scan_keys(*table, "", now), ElementsAre("7"));
    tidy();
    EXPECT_THAT(scan_keys(*table, "", kStart), ElementsAre("7")) << "they are still stored";
  }
}

}  // namespace
}  // namespace holler::store
