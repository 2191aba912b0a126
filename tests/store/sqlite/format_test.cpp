#include "broker/store/legacy_queues.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/open.h"
#include "tests/store/sqlite/frozen_jobs.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::FieldsAre;

// NOLINTNEXTLINE(misc-multiple-inheritance): it is how GoogleTest gives a fixture a parameter.
class Format : public FrozenJobsFixture, public testing::WithParamInterface<int> {
 protected:
  static std::string dump() {
    return read_file(std::filesystem::path(FORMAT_1_PATH)
                         .replace_filename("format_" + std::to_string(GetParam()) + ".sql"));
  }

  void SetUp() override {
    sqlite::Database(scratch.path() / sqlite::kStoreFile).execute(dump());
    store = sqlite::open_on_disk({.directory = scratch.path()});
    queue = jobs().queues().at(1).id;
  }

  // The dumps differ only in their other namespaces.
  template <class Item>
  static std::vector<Item> in_default_namespace(std::vector<Item> items) {
    std::erase_if(items, [](const Item& item) { return item.namespace_id != kDefaultNamespace; });
    return items;
  }

  std::vector<KeptMessage> replay(std::string_view pattern) {
    std::vector<KeptMessage> all;
    const auto reader = store->history().read_after(pattern, 0, now);
    for (HistoryReader::Chunk chunk; !chunk.caught_up;) {
      chunk = reader->next(kAll, now);
      all.insert(all.end(), chunk.messages.begin(), chunk.messages.end());
    }
    return all;
  }
};

INSTANTIATE_TEST_SUITE_P(Released, Format, testing::Values(1, 2, 3),
                         testing::PrintToStringParamName());

Strings schema_in(const std::filesystem::path& directory) {
  sqlite::Database database(directory / sqlite::kStoreFile);
  sqlite::Statement select(database, "SELECT sql FROM sqlite_schema ORDER BY name");
  Strings schema;
  for (sqlite::Rows rows = select.query(); rows.next();) schema.emplace_back(rows.bytes(0));
  return schema;
}

// It fails if the schema is changed without a migration.
TEST_P(Format, BecomesWhatANewStoreIs) {
  store = sqlite::open_on_disk({.directory = scratch.path() / "new"});
  store.reset();
  EXPECT_EQ(schema_in(scratch.path()), schema_in(scratch.path() / "new"));
}

TEST_P(Format, HasItsQueues) {
  LegacyQueues legacy;
  legacy.add_definition(
      "qplain one",
      "\001\001\000\001\001\200\335\333\001\001\200\272\267\003\001\012\001\350\007\001\001\001\003dlx\001\003key\001\005\001\003\005other\001\004shop\001\010orders.#\001\007plain.*"s);
  EXPECT_THAT(
      in_default_namespace(jobs().queues()),
      ElementsAre(
          QueueRecord{1, "work.dead", 0, {}, legacy.settings_of({"work.dead", 0, 1000, 1'800'000})},
          QueueRecord{2,
                      "work",
                      1,
                      {"orders.*", "mail"},
                      legacy.settings_of({"work", 3, 2000, 60'000, 100, 18'000'000, 1})},
          QueueRecord{4, "plain%20one", 0, {}, legacy.settings_of({"plain%20one"}), true}));
  EXPECT_TRUE(jobs().remembers("publish-1", now + 9min));
  EXPECT_FALSE(jobs().remembers("publish-1", now + 10min));
  EXPECT_EQ(store->damaged_count(), 1);
  tidy();
  EXPECT_EQ(jobs().create_queue({.name = "dropped"}), GetParam() < 3 ? 5 : 6);
  now += 10min;
  tidy();
  EXPECT_FALSE(jobs().remembers("publish-1", kStart)) << "it is still stored";
}

TEST_P(Format, HasItsJobsInEveryState) {
  tidy();
  EXPECT_EQ(counts(), (Counts{.waiting = 6, .delayed = 2}));
  EXPECT_EQ(jobs().expire(queue, now - 1ms, 1, "ttl", now).oldest, kStart);
  expect_frozen_jobs();
}

TEST_P(Format, HasItsDefinitionsAndEnvelopes) {
  EXPECT_THAT(
      in_default_namespace(jobs().definitions()),
      ElementsAre(
          Definition{"b\011by-header\013plain%20one\000\001k\001a\001\0011\001b\000"s, "\001"s},
          Definition{"eby-header"s, "\001\003\001\000\001\001\005spare"s}));

  queue = 4;
  EXPECT_EQ(jobs().payload_bytes(queue), 6);
  const core::Death death{"wait", core::Death::Reason::kExpired, 2, true, kStart, "x", "k", 1s};
  EXPECT_EQ(claim().at(0).message,
            with_envelope({"a%20b", "routed"}, {"by-header", "a b", "properties", 5s, 4, {death}}));
}

TEST_P(Format, FindsAndListsItsJobs) {
  EXPECT_THAT(jobs().find(1, 5, now).value(), is_job("dead", 0, "attempts"));
  EXPECT_THAT(jobs().find(queue, 7, now).value(), is_job("waiting 2", 0));
  EXPECT_THAT(jobs().list(queue, JobState::kBehindKey, {}, kAll, now).jobs,
              ElementsAre(is_job("second of key", 0)));
}

// Each of these is still a definition that could be read, but of something else.
TEST_P(Format, ADefinitionThatHasChangedIsNoticed) {
  for (const char* change :
       {"key = CAST(key || 'x' AS BLOB)", "value = CAST(X'0101' || substr(value, 3) AS BLOB)"}) {
    const auto directory = scratch.path() / std::string(change, 3);
    std::filesystem::create_directory(directory);
    sqlite::Database(directory / sqlite::kStoreFile)
        .execute(dump() + "UPDATE definitions SET " + change +
                 " WHERE key = CAST('eby-header' AS BLOB)");
    store = sqlite::open_on_disk({.directory = directory});
    EXPECT_THAT([&] { jobs().definitions(); },
                testing::ThrowsMessage<StoreError>(testing::HasSubstr("by-header")));
  }
}

TEST_P(Format, HasItsHistory) {
  EXPECT_THAT(in_default_namespace(store->history().rules()),
              testing::UnorderedElementsAre(KeepRule{"room", 2}, KeepRule{"prices.*", 1000, 1h}));
  EXPECT_GT(store->history().newest(), 5);
  const auto resumed = store->history().read_after("room", 2, now)->next(kAll, now);
  EXPECT_FALSE(resumed.gap);
  EXPECT_EQ(resumed.messages.size(), 1);
  EXPECT_EQ(store->history().read_after("room", 6, now), nullptr);
  EXPECT_THAT(replay("room"), ElementsAre(FieldsAre(2, OwnedMessage{"room", "hello"}, testing::_),
                                          FieldsAre(5, OwnedMessage{"room", "bye"}, testing::_)));
  EXPECT_THAT(replay("prices.*"),
              ElementsAre(FieldsAre(3, OwnedMessage{"prices.tea", "3", "unit=cup", "replies"},
                                    testing::_)));
  EXPECT_THAT(replay("forgotten"), testing::IsEmpty());
}

class Upgrade : public StoreFixture {
 protected:
  void load(const char* dump, const std::string& change = "") {
    const auto path = std::filesystem::path(FORMAT_1_PATH).replace_filename(dump);
    sqlite::Database(file()).execute(read_file(path) + change);
  }
  std::filesystem::path file() const { return scratch.path() / sqlite::kStoreFile; }
  void open() { store = sqlite::open_on_disk(options); }

  Strings warnings;
  sqlite::Options options{.directory = scratch.path(),
                          .warn = [this](std::string_view text) { warnings.emplace_back(text); }};
};

TEST_F(Upgrade, ReusesNoIdOfAQueueThatIsGone) {
  load("format_1.sql", "UPDATE sqlite_sequence SET seq = 20");
  open();
  EXPECT_EQ(jobs().create_queue({.name = "new"}), 21);
}

TEST_F(Upgrade, DoesNotGiveADamagedRowANewChecksum) {
  load("format_2.sql", "UPDATE queues SET ttl = 1 WHERE id = 2");
  EXPECT_THAT(error_of([&] { open(); }).what(), testing::HasSubstr("row 2 of its table queues"));
}

TEST_F(Upgrade, IsUndoneIfTheDefinitionOfAQueueIsDamaged) {
  load("format_2.sql",
       "UPDATE definitions SET value = CAST(value || 'x' AS BLOB) WHERE key > x'71'");
  EXPECT_THAT(error_of([&] { open(); }).what(), testing::HasSubstr("plain one"));
  EXPECT_EQ(sqlite::Database(file()).ask("PRAGMA user_version"), 2);
  EXPECT_EQ(sqlite::Database(file()).ask("SELECT count(*) FROM definitions"), 3);
}

TEST_F(Upgrade, LeavesTheStampOnItsPage) {
  load("format_2.sql");
  const auto page = [&] {
    return sqlite::Database(file()).ask(
        "SELECT rootpage FROM sqlite_schema WHERE name = 'last_commit'");
  };
  const std::int64_t before = page();
  open();
  store.reset();
  EXPECT_EQ(page(), before);
}

TEST_F(Upgrade, ReportsProgressWhenItIsLong) {
  load("format_1.sql",
       "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 20000) "
       "INSERT INTO publish_ids SELECT CAST(i AS BLOB), 1800000600000 FROM n");
  options.progress_interval = 0s;
  open();
  EXPECT_THAT(warnings.front(), testing::HasSubstr("is being upgraded to format 3"));
  EXPECT_THAT(warnings.back(), testing::HasSubstr("has been upgraded from format 1"));
  EXPECT_TRUE(jobs().remembers("20000", now));
}

// What the dump of format 3 has beyond the others, all in the namespace "team".
TEST_F(Upgrade, KeepsWhatFormatThreeAdded) {
  load("format_3.sql");
  open();
  EXPECT_THAT(store->namespaces(), ElementsAre(Namespace{0, "/"}, Namespace{1, "team"}));
  EXPECT_EQ(jobs().queues().back(),
            (QueueRecord{.id = 5, .name = "work", .settings = "\x08\x01", .namespace_id = 1}));
  EXPECT_EQ(jobs().definitions().back(), (Definition{"key", "value", 1}));
  EXPECT_TRUE(jobs().remembers("second", now, 1));
  EXPECT_EQ(store->retained().get(1, "topic", now), (KeyValueStore::Entry{"topic", "value"}));
  EXPECT_EQ(store->sessions().get(1, "client", now),
            (KeyValueStore::Entry{"client", "state", now + 1h}));
  EXPECT_THAT(store->history().read_last("room", 9, now, 1)->next(kAll, now).messages,
              ElementsAre(FieldsAre(testing::_, OwnedMessage{"room", "two"}, testing::_),
                          FieldsAre(testing::_, OwnedMessage{"room", "three"}, testing::_)));

  queue = 5;
  const core::Death death{"wait", core::Death::Reason::kExpired, 2, true, kStart, "x", "k", 1s};
  const OwnedMessage shared =
      with_envelope({"t", std::string(1024, 's')}, {"e", "k", "p", 5s, 4, {death}});
  for (const char* error : {"failed", "", ""}) {
    const std::vector<Job> held = claim();
    ASSERT_EQ(held.size(), 1);
    EXPECT_EQ(held[0].message, shared);
    EXPECT_EQ(held[0].last_error, error);
    settle(held);
  }
}

}  // namespace
}  // namespace holler::store
