// hollerd migrate, and the two halves that it joins.

#include "broker/store/postgres/client/connection.h"
#include "broker/store/postgres/import.h"
#include "broker/store/postgres/open.h"
#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/open.h"
#include "tests/e2e/worker.h"
#include "tests/store/history_script.h"
#include "tests/store/sqlite/frozen_jobs.h"
#include "tests/support/postgres.h"

namespace holler::store {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class Migration : public FrozenJobsFixture {
 protected:
  Migration() { script.now = now; }

  void open_source() {
    store = sqlite::open_on_disk({.directory = scratch.path(), .jump_seq = false});
  }
  void alter_source(const std::string& sql) {
    store.reset();
    sqlite::Database(scratch.path() / sqlite::kStoreFile).execute(sql);
  }
  postgres::Imported migrate() {
    store.reset();
    const postgres::Imported moved = postgres::import_store(url, [this](ExportTarget& sink) {
      sqlite::export_from_disk({.directory = scratch.path()}, script.now, sink);
    });
    store = postgres::open({.url = url});
    return moved;
  }

  std::string newest() { return std::to_string(store->history().newest()); }

  const std::string url = test::Postgres::shared().create_database();
  test::HistoryScript script{[this]() -> HistoryStore& { return store->history(); }};
};

// The message in the frozen store that was published to an exchange.
OwnedMessage routed_message() {
  const core::Death death{"wait", core::Death::Reason::kExpired, 2, true, kStart, "x", "k", 1s};
  const core::Envelope envelope{"by-header", "a b", "properties", 5s, 4, {death}};
  return {"a%20b", "routed", "", "", core::options_with(envelope)};
}

TEST_F(Migration, MovesAllOfFormatOne) {
  alter_source(read_file(FORMAT_1_PATH));
  open_source();
  const std::vector<Definition> definitions = jobs().definitions();
  std::vector<QueueRecord> queues = jobs().queues();
  std::ranges::sort(queues.at(1).patterns);  // As PostgreSQL returns them.
  EXPECT_THAT(migrate(), FieldsAre(3, 2, 2, 10, 1, 2, 3, 1, 5));
  EXPECT_EQ(jobs().definitions(), definitions);
  EXPECT_EQ(jobs().queues(), queues);
  EXPECT_GT(jobs().create_queue({.name = "new"}), 4);
  EXPECT_TRUE(jobs().remembers("publish-1", now + 9min));
  EXPECT_FALSE(jobs().remembers("publish-1", now + 10min));
  EXPECT_EQ(store->damaged_count(), 1);

  queue = 2;
  EXPECT_EQ(counts(), (Counts{.waiting = 6, .delayed = 2}));
  expect_frozen_jobs();
  queue = 4;
  EXPECT_EQ(claim().at(0).message, routed_message());

  EXPECT_THAT(store->history().rules(),
              testing::UnorderedElementsAre(KeepRule{"room", 2}, KeepRule{"prices.*", 1000, 1h}));
  tidy();
  EXPECT_THAT(store->history().read_after("#", 0, now)->next(kAll, now).messages,
              ElementsAre(FieldsAre(3, OwnedMessage{"prices.tea", "3", "unit=cup", "replies"},
                                    testing::_)));
  EXPECT_EQ(script.after("room", 1), "2 5");
  EXPECT_EQ(script.after("forgotten", 3), "refused");
  script.publish("room");
  EXPECT_EQ(script.after("room", 2), "5 " + newest());
  script.now += 1h;
  EXPECT_EQ(script.after("prices.*", 0), "");
}

TEST_F(Migration, MovesWhatFormatThreeAdded) {
  alter_source(read_file(std::filesystem::path(FORMAT_1_PATH).replace_filename("format_3.sql")));
  migrate();
  EXPECT_THAT(store->namespaces(), ElementsAre(Namespace{0, "/"}, Namespace{1, "team"}));
  EXPECT_EQ(jobs().queues().back().settings, "\x08\x01");
  EXPECT_TRUE(jobs().remembers("second", now, 1));
  EXPECT_EQ(store->sessions().get(1, "client", now),
            (KeyValueStore::Entry{"client", "state", now + 1h}));
  EXPECT_THAT(store->history().read_last("room", 9, now, 1)->next(kAll, now).messages,
              ElementsAre(FieldsAre(testing::_, OwnedMessage{"room", "two"}, testing::_),
                          FieldsAre(testing::_, OwnedMessage{"room", "three"}, testing::_)));
  queue = 5;
  LastingId id = 14;
  for (const char* error : {"failed", "", ""}) {
    const std::vector<Job> held = claim();
    ASSERT_THAT(payloads(held), ElementsAre(std::string(1024, 's')));
    EXPECT_EQ(held[0].lasting_id, id++);
    EXPECT_EQ(held[0].last_error, error);
    settle(held);
  }
}

TEST_F(Migration, KeepsTheOrderOfAKeyAcrossBatchesAndSetsAsideWhatIsDamaged) {
  open_source();
  queue = jobs().create_queue({.name = "work", .counts_bytes = true});
  add("damaged");
  store->commit();
  add("first", {.key = "k"});
  add_many(5, core::kMiB);
  add("second", {.key = "k"});
  store->commit();
  alter_source("UPDATE job_messages SET records = zeroblob(20) WHERE last = 1");
  EXPECT_EQ(migrate().jobs, 7);
  EXPECT_EQ(store->damaged_count(), 1);
  EXPECT_EQ(jobs().payload_bytes(queue), 5 * core::kMiB + 11);
  const std::vector<Job> held = claim();
  ASSERT_EQ(held.size(), 6);
  EXPECT_EQ(held.front().message.payload, "first");
  EXPECT_EQ(held.back().message.payload.size(), core::kMiB);
  settle(held);
  EXPECT_THAT(payloads(claim()), ElementsAre("second"));
}

TEST_F(Migration, KeepsNamespacesSettingsAndKeyValueEntries) {
  open_source();
  const NamespaceId team = store->create_namespace("team");
  jobs().create_queue({.name = "work", .settings = "settings", .namespace_id = team});
  jobs().define(std::vector<Definition>{{"key", "value", team}});
  jobs().remember("id", now + 1h, team);
  const KeyValueStore::Entry retained{"topic", "last", now + 1h};
  const KeyValueStore::Entry session{"client", "state"};
  store->retained().put(team, retained);
  store->sessions().put(team, session);
  const OwnedMessage kept{"topic", "kept"};
  store->history().keep({.pattern = "#", .namespace_id = team}, now);
  store->history().append(std::vector{&kept}, now, team);
  store->commit();
  const auto catalog = [this] {
    return std::tuple(store->namespaces(), jobs().queues(), jobs().definitions(),
                      store->history().rules());
  };
  const auto before = catalog();

  migrate();
  EXPECT_EQ(catalog(), before);
  EXPECT_GT(store->create_namespace("new"), team);
  EXPECT_TRUE(jobs().remembers("id", now, team));
  EXPECT_FALSE(jobs().remembers("id", now));
  EXPECT_EQ(store->retained().get(team, "topic", now), retained);
  EXPECT_EQ(store->sessions().get(team, "client", now), session);
  EXPECT_THAT(store->history().read_after("#", 0, now, team)->next(kAll, now).messages,
              ElementsAre(FieldsAre(1, kept, testing::_)));
  EXPECT_EQ(script.after("#", 0), "");
}

TEST_F(Migration, KeepsLastingIdsErrorsAndSharedPayloads) {
  open_source();
  const QueueId dead = jobs().create_queue({.name = "dead"});
  const QueueId second = jobs().create_queue({.name = "second"});
  create_queue();
  const OwnedMessage large{"topic", std::string(core::kMiB, 'x')};
  jobs().append(std::vector<NewJob>{{queue, &large}, {second, &large}}, now);
  const std::vector<Job> held = claim();
  settle(held, {.action = Settlement::Action::kMove, .to = dead, .error = "failed"});
  store->commit();

  migrate();
  const Job found = jobs().find(dead, held.at(0).lasting_id, now).value();
  EXPECT_EQ(found.last_error, "failed");
  EXPECT_EQ(found.message, large);
  add("new");
  EXPECT_GT(claim().at(0).lasting_id, found.lasting_id);
  postgres::Connection sql({.url = url, .autocommit = true});
  for (const QueueId each : {dead, second}) {
    EXPECT_EQ(sql.query("SELECT count(*) FROM bodies").number(), 1);
    queue = each;
    EXPECT_EQ(drain(), 1);
  }
  EXPECT_EQ(sql.query("SELECT count(*) FROM bodies").number(), 0);
}

TEST_F(Migration, KeepsWhatIsKnownOfGaps) {
  open_source();
  script.keep("kept", 9);
  script.keep("erased.*", 9, 1s);
  script.publish("kept");
  script.publish("erased.x");
  script.publish("kept");  // In a row of its own, which is damaged below.
  script.publish("kept", 2);
  for (now = script.now; now < kStart + 72h; script.now = now += 24h) tidy();
  alter_source(
      "UPDATE history SET record = x'00' WHERE seq = 3; "
      "INSERT INTO history_skips VALUES (100, 5, 1); "
      "UPDATE history_state SET newest = 100");
  migrate();
  script.publish("kept");
  EXPECT_EQ(script.after("erased.*", 1), "refused");
  EXPECT_EQ(script.after("erased.*", 100), "");
  EXPECT_EQ(script.after("kept", 0), "1 gap 4 5 " + newest());
  EXPECT_EQ(script.after("kept", 4), "5 gap " + newest());
  EXPECT_EQ(script.after("kept", 6), "refused");
  EXPECT_EQ(store->damaged_count(), 1);
}

TEST_F(Migration, OneThatFailsStoresNothing) {
  alter_source(read_file(FORMAT_1_PATH));
  error_of([this] {
    postgres::import_store(url, [this](ExportTarget& sink) {
      sqlite::export_from_disk({.directory = scratch.path()}, now, sink);
      throw StoreError(StoreError::Kind::kUndone, "interrupted");
    });
  });
  EXPECT_EQ(migrate().jobs, 10);
}

TEST(MigrateCommand, MovesAStoppedBrokersStoreIntoAnUnusedDatabase) {
  using test::Lines;
  const std::string url = test::Postgres::shared().create_database();
  test::Broker single;
  const auto run = [&](const std::string& data, int status) {
    test::Process process(test::hollerd({"migrate", "--data", data, "--store", url}));
    EXPECT_EQ(process.wait(), status);
    return process.output() + process.errors();
  };
  test::Worker(single, "QUEUE q t\nKEEP t").must("PUBLISH;id=1 t a\nPUBLISH;priority=1 t b");
  const std::uint64_t first = [&] {
    test::LineClient reader = test::script(single);
    reader.run("SUBSCRIBE;after=0 t");
    return std::stoull(test::Job(reader.read_line()).attributes.at("seq"));
  }();
  EXPECT_THAT(run(single.data(), 1), HasSubstr("is in use by another broker"));
  single.stop();
  EXPECT_THAT(run(single.data() / "typo", 1), HasSubstr("there is no store in"));
  EXPECT_FALSE(std::filesystem::exists(single.data() / "typo"));
  test::Broker shared({"--store", url});
  EXPECT_THAT(run(single.data(), 1), HasSubstr("a broker is using the store"));
  shared.stop();
  EXPECT_THAT(run(single.data(), 0),
              testing::AllOf(HasSubstr("jobs: 2\n"), HasSubstr("kept messages: 2, up to seq ")));
  EXPECT_THAT(run(single.data(), 1), HasSubstr("already has data"));

  for (test::Broker* broker : {&shared, &single}) {
    broker->restart();
    test::Worker worker(*broker, "PUBLISH;id=1 t repeat\nPUBLISH t c\nCONSUME q");
    EXPECT_EQ(worker.finish(3), (Lines{"b/1", "a/1", "c/1"}));
    test::LineClient reader = test::script(*broker);
    reader.run("SUBSCRIBE;after=" + std::to_string(first) + " t");
    EXPECT_EQ(reader.read_line(), "MESSAGE;seq=" + std::to_string(first + 1) + " t b");
    EXPECT_THAT(reader.read_line(), testing::MatchesRegex("MESSAGE;seq=[0-9]+ t c"));
  }
}

}  // namespace
}  // namespace holler::store
