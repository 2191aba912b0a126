#include "broker/engine/catalog/definitions.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/open.h"
#include "tests/store/fixture.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::FieldsAre;

// NOLINTNEXTLINE(misc-multiple-inheritance): it is how GoogleTest gives a fixture a parameter.
class Format : public StoreFixture, public testing::WithParamInterface<int> {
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

INSTANTIATE_TEST_SUITE_P(Released, Format, testing::Values(1, 2),
                         testing::PrintToStringParamName());

auto is_job(const char* payload, std::uint32_t attempts, const char* reason = "") {
  return FieldsAre(testing::_, attempts, OwnedMessage{"orders.new", payload, "trace=1", "replies"},
                   reason, kStart);
}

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
  EXPECT_THAT(
      jobs().queues(),
      ElementsAre(
          FieldsAre(1, "work.dead", Policy{.attempts = 0}, 0, Strings{}),
          FieldsAre(2, "work", Policy{3, 2s, 1min, 100, 5h}, 1, Strings{"orders.*", "mail"}),
          FieldsAre(4, "plain%20one", Policy{4, 0s, 0s, 0, 0s, true}, 0, Strings{})));
  EXPECT_TRUE(jobs().remembers("publish-1", now + 9min));
  EXPECT_FALSE(jobs().remembers("publish-1", now + 10min));
  EXPECT_EQ(store->damaged_count(), 1);
  tidy();
  EXPECT_EQ(jobs().create_queue("dropped", {}, 0), 5);
}

TEST_P(Format, HasItsJobsInEveryState) {
  tidy();
  EXPECT_EQ(counts(), (Counts{.waiting = 6, .delayed = 2}));
  EXPECT_EQ(jobs().expire(queue, now - 1ms, 1, "ttl", now).oldest, kStart);
  const std::vector<Job> held = claim();
  EXPECT_THAT(held, ElementsAre(is_job("urgent", 1), is_job("held", 2), is_job("waiting 1", 1),
                                is_job("waiting 2", 1), is_job("first of key", 1)));
  settle(held);
  add("new");
  now += 10s;
  EXPECT_THAT(payloads(claim()), ElementsAre("retried", "second of key", "new"));
  now += 50s;
  EXPECT_THAT(claim(), ElementsAre(is_job("delayed", 1)));
  queue = 1;
  EXPECT_THAT(claim(), ElementsAre(is_job("dead", 1, "attempts")));
}

TEST_P(Format, HasItsExchangesAndPlainQueues) {
  const std::vector<Definition> all = jobs().definitions();
  ASSERT_EQ(all.size(), 3);
  EXPECT_THAT(read_binding(all[0]).value_or(Bind()),
              FieldsAre("by-header", "plain%20one", false, "k", Fields{{"a", "1"}, {"b"}}, false));
  EXPECT_THAT(
      read_exchange(all[1]).value_or(DeclareExchange()),
      FieldsAre("by-header",
                ExchangeTraits{ExchangeTraits::Kind::kHeaders, true, false, true, "spare"}, false));
  const Plain plain = read_plain(all[2]).value_or(Plain());
  EXPECT_EQ(plain.name, "plain one");
  EXPECT_EQ(plain.traits,
            (QueueTraits{true, false, true, 1h, 2h, 10, 1000, QueueTraits::Overflow::kReject, "dlx",
                         "key", 5, 3, "other"}));
  const core::User declarer = plain.declarer.value_or(core::User());
  EXPECT_EQ(declarer.name, "shop");
  EXPECT_THAT(declarer.rights.publish, ElementsAre("orders.#"));
  EXPECT_THAT(declarer.rights.queues, ElementsAre("plain.*"));
  // A later version, and a value that is cut short.
  EXPECT_THROW(read_exchange({all[1].key, '\2' + all[1].value.substr(1)}), StoreError);
  EXPECT_THROW(read_plain({all[2].key, all[2].value.substr(0, 20)}), StoreError);

  queue = 4;
  EXPECT_EQ(jobs().weight(queue), 6);
  const Death death{"wait", Death::Reason::kExpired, 2, true, kStart, "x", "k", 1s};
  EXPECT_EQ(claim().at(0).content,
            (OwnedMessage{"a%20b", "routed", "", "",
                          std::make_shared<Envelope>(
                              Envelope{"by-header", "a b", "properties", 5s, 4, {death}})}));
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
  EXPECT_THAT(store->history().rules(),
              testing::UnorderedElementsAre(KeepRule{"room", 2}, KeepRule{"prices.*", 1000, 1h}));
  EXPECT_GT(store->history().newest(), 5);
  const auto resumed = store->history().read_after("room", 2, now)->next(kAll, now);
  EXPECT_FALSE(resumed.gap);
  EXPECT_EQ(resumed.messages.size(), 1);
  EXPECT_EQ(store->history().read_after("room", 6, now), nullptr);
  EXPECT_THAT(replay("room"), ElementsAre(FieldsAre(2, OwnedMessage{"room", "hello"}),
                                          FieldsAre(5, OwnedMessage{"room", "bye"})));
  EXPECT_THAT(replay("prices.*"),
              ElementsAre(FieldsAre(3, OwnedMessage{"prices.tea", "3", "unit=cup", "replies"})));
  EXPECT_THAT(replay("forgotten"), testing::IsEmpty());
}

}  // namespace
}  // namespace holler::store
