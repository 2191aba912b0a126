#include <unistd.h>

#include <map>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/open.h"
#include "tests/store/fixture.h"

namespace holler::store {
namespace {

namespace fs = std::filesystem;
using core::kMiB;
using testing::ElementsAre;
using testing::HasSubstr;
using Action = Settlement::Action;

class StoreFiles : public StoreFixture {
 protected:
  void SetUp() override {
    open();
    create_queue();
    store->commit();
  }

  void open() {
    store.reset();
    store = sqlite::open_on_disk(options);
  }
  fs::path file() const { return options.directory / sqlite::kStoreFile; }
  void close() {
    store->commit();
    store.reset();
  }
  // Goes on with a copy of the files as they are, as if the broker had been killed.
  void kill() {
    store->commit();
    fs::copy(options.directory, scratch.path() / "killed");
    store.reset();
    options.directory = scratch.path() / "killed";
  }

  std::map<fs::path, std::size_t> fingerprints() const {
    std::map<fs::path, std::size_t> found;
    for (const fs::path& path : fs::directory_iterator(options.directory)) {
      found[path] = std::hash<std::string>()(read_file(path));
    }
    return found;
  }
  std::size_t disk_use() const {
    std::size_t bytes = 0;
    for (const auto& entry : fs::directory_iterator(options.directory)) bytes += entry.file_size();
    return bytes;
  }
  void expect_refused(const std::string& why) {
    const auto before = fingerprints();
    EXPECT_THAT(error_of([&] { sqlite::open_on_disk(options); }).what(),
                testing::AllOf(HasSubstr(why), HasSubstr(options.directory.string())));
    EXPECT_EQ(fingerprints(), before);
  }
  // Makes these bytes all that the directory holds.
  void put_back(const std::string& bytes) {
    fs::remove_all(options.directory);
    fs::create_directory(options.directory);
    write_file(file(), bytes);
  }
  void flip_bit(std::size_t offset, int bit = 0) {
    std::string bytes = read_file(file());
    bytes.at(offset) = static_cast<char>(bytes.at(offset) ^ (1 << bit));
    write_file(file(), bytes);
  }

  std::string back_up() {
    store->commit();
    std::string copy;
    for (const auto backup = store->start_backup(); const auto piece = backup->next();) {
      copy += *piece;
    }
    return copy;
  }
  void restore(const std::string& copy) {
    close();
    write_file(file(), copy);
    open();
  }
  // Returns its seq.
  std::uint64_t keep(const std::string& payload) {
    const OwnedMessage content{"t", payload};
    store->history().keep({"t"}, now);
    store->history().append(std::vector{&content}, now);
    return store->history().newest();
  }
  // The payloads, with a ! for each gap.
  std::string replay(std::uint64_t after) {
    const auto reader = store->history().read_after("t", after, now);
    if (!reader) return "refused";
    std::string text;
    for (HistoryReader::Chunk chunk; !chunk.caught_up;) {
      chunk = reader->next(kAll, now);
      if (chunk.gap) text += '!';
      for (const KeptMessage& kept : chunk.messages) text += kept.content.payload;
    }
    return text;
  }

  Strings warnings;
  sqlite::Options options{.directory = scratch.path() / "state" / "holler",
                          .max_disk = 32 * kMiB,
                          .warn = [this](std::string_view text) { warnings.emplace_back(text); }};
};

TEST_F(StoreFiles, TheDirectoryIsPrivate) {
  EXPECT_EQ(fs::status(options.directory).permissions(), fs::perms::owner_all);
}

TEST_F(StoreFiles, ASecondBrokerIsRefused) {
  expect_refused("is in use by another broker");
  add("job");
  store->commit();
  open();
  EXPECT_THAT(peek(), ElementsAre("job"));
}

TEST_F(StoreFiles, ADirectoryThatCannotBeMadeIsNamed) {
  options.directory = file() / "below";
  EXPECT_THAT(error_of([&] { open(); }).what(),
              HasSubstr("below\" cannot be made: Not a directory"));
}

TEST_F(StoreFiles, AStoreThatCannotBeWrittenIsRefused) {
  if (::geteuid() == 0) GTEST_SKIP() << "root may write anything";
  close();
  fs::permissions(file(), fs::perms::owner_read);
  expect_refused("cannot be written");
}

TEST_F(StoreFiles, ANewerStoreIsRefused) {
  options.later_formats = {{"CREATE TABLE later (x)"}};
  open();
  close();
  options.later_formats.clear();
  expect_refused("has format 4 and needs a newer Holler");
}

TEST_F(StoreFiles, ANewerStoreKeepsItsLog) {
  options.later_formats = {{"CREATE TABLE later (x)"}};
  open();
  kill();
  options.later_formats.clear();
  expect_refused("has format 4");
}

TEST_F(StoreFiles, EachMigrationHappensWhollyAndOnce) {
  add("job");
  close();
  options.later_formats = {{"CREATE TABLE second (x)"},
                           {"DELETE FROM runs; SELECT * FROM missing"}};
  EXPECT_THAT(error_of([&] { open(); }).what(), HasSubstr("no such table: missing"));
  EXPECT_EQ(sqlite::Database(file()).ask("PRAGMA user_version"), 4);
  options.later_formats[1] = {"INSERT INTO second VALUES (1)"};
  open();
  open();
  EXPECT_THAT(peek(), ElementsAre("job"));
  close();
  EXPECT_EQ(sqlite::Database(file()).ask("SELECT count(*) FROM second"), 1);
}

TEST_F(StoreFiles, AMigrationsCodeRunsInItsTransaction) {
  close();
  options.later_formats = {
      {"CREATE TABLE later (x)", [](sqlite::Database& database) { database.refuse("is odd"); }}};
  EXPECT_THAT(error_of([&] { open(); }).what(), HasSubstr("is odd"));
  options.later_formats[0].convert = [](sqlite::Database& database) {
    sqlite::Statement(database, "UPDATE queues SET settings = ?, checksum = NULL").run("converted");
  };
  open();
  EXPECT_EQ(jobs().queues().at(0).settings, "converted");
}

TEST_F(StoreFiles, AnotherProgramsDatabaseIsRefused) {
  close();
  fs::remove(file());
  sqlite::Database(file()).execute("CREATE TABLE theirs (x)");
  expect_refused("was not made by Holler");
}

TEST_F(StoreFiles, ADamagedStoreIsRefused) {
  add_many(1000, 1000);
  close();
  const std::string whole = read_file(file());
  const auto overwritten = [&](std::size_t from, std::size_t count) {
    return std::string(whole).replace(from, count, count, '\x55');
  };
  for (const std::string& bytes : {std::string("some text"), whole.substr(0, 200'000),
                                   overwritten(0, 16), overwritten(4096, 100'000)}) {
    write_file(file(), bytes);
    expect_refused("is damaged");
  }
}

TEST_F(StoreFiles, ALogWithoutItsStoreIsRefused) {
  kill();
  fs::remove(file());
  expect_refused("has been removed");
}

TEST_F(StoreFiles, AClosedStoreKeepsItsReserveButNeedsNothingFromItsLog) {
  add("job");
  store->commit();
  const std::size_t while_open = disk_use();
  close();
  EXPECT_EQ(disk_use(), while_open);
  const fs::path whole = scratch.path() / sqlite::kStoreFile;
  fs::rename(file(), whole);
  options.directory = scratch.path();
  open();
  EXPECT_THAT(peek(), ElementsAre("job"));
}

TEST_F(StoreFiles, AFlipAnywhereInAMessageSetsItAside) {
  const OwnedMessage secret{"TOPIC", "SECRET", "HEAD", "REPLY"};
  add("before");
  jobs().append(std::vector<NewJob>{{.queue = queue, .message = &secret, .key = "k"}}, now);
  add("same key", {.key = "k"});
  add("after");
  close();
  const std::string whole = read_file(file());
  // Four lengths, the four parts and the checksum.
  for (std::size_t i = 0; i < 4 + secret.size() + 8; ++i) {
    SCOPED_TRACE(i);
    put_back(whole);
    flip_bit(whole.find("TOPIC") - 1 + i, static_cast<int>(i % 8));
    warnings.clear();
    open();
    EXPECT_THAT(peek(), ElementsAre("before", "after", "same key"));
    EXPECT_THAT(payloads(claim()), ElementsAre("before", "same key", "after"));
    EXPECT_EQ(counts(), Counts{.held = 3});
    EXPECT_EQ(store->damaged_count(), 1);
    EXPECT_THAT(warnings, ElementsAre(testing::AllOf(HasSubstr("work"), HasSubstr("is damaged"),
                                                     testing::Not(HasSubstr("SECRET")))));
    close();
  }
}

TEST_F(StoreFiles, ADamagedJobSparesThoseThatCameWithIt) {
  const std::vector<OwnedMessage> contents{
      {"t", "one"}, {"t", std::string(kMiB, 'b')}, {"t", "three"}};
  std::vector<NewJob> group;
  for (const OwnedMessage& content : contents) {
    group.push_back({.queue = queue, .message = &content});
  }
  jobs().append(group, now);
  close();
  flip_bit(read_file(file()).rfind("bbbb"));
  open();
  EXPECT_THAT(payloads(claim()), ElementsAre("one", "three"));
  store->commit();
  open();
  EXPECT_EQ(store->damaged_count(), 1);
}

TEST_F(StoreFiles, AFlipInAKeyOrAReasonHoldsUpNoOtherJob) {
  add("damaged", {.key = "THE-KEY"});
  settle(claim(), {.action = Action::kMove, .to = queue, .reason = "THE-REASON"});
  close();
  sqlite::Database(file()).execute("VACUUM");  // It leaves no stale copies.
  const std::string whole = read_file(file());
  const std::size_t reason = whole.find("THE-REASON");
  const std::size_t other_key = whole.rfind("THE-KEY");
  ASSERT_GT(other_key, reason);
  for (const std::size_t offset : {reason, reason - 1, other_key}) {
    put_back(whole);
    flip_bit(offset);
    open();
    add("next", {.key = "THE-KEY"});
    // The second copy of a key only orders jobs.
    const std::size_t set_aside = offset == other_key ? 0 : 1;
    EXPECT_EQ(drain(), 2 - set_aside);
    EXPECT_EQ(store->damaged_count(), set_aside);
    EXPECT_EQ(jobs().size(queue), 0);
    close();
  }
}

TEST_F(StoreFiles, ADamagedPriorityCountOrTimeSetsItsJobAside) {
  add("damaged", {.priority = 1, .delay = std::chrono::seconds(1)});
  add("sound");
  close();
  const std::string whole = read_file(file());
  now += std::chrono::seconds(1);
  for (const std::string change : {"priority = 3", "attempts = 64", "joined = joined - 1",
                                   "due = due - 1", "due = due * 2", "error = x'41'"}) {
    SCOPED_TRACE(change);
    put_back(whole);
    sqlite::Database(file()).execute("UPDATE runs SET " + change + " WHERE priority = 1");
    warnings.clear();
    open();
    EXPECT_THAT(payloads(claim()), ElementsAre("sound"));
    EXPECT_EQ(counts(), Counts{.held = 1});
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("is damaged")));
    close();
  }
}

TEST_F(StoreFiles, ADamagedKeyOfManyJobsHoldsUpNoOtherJob) {
  add_many(5, 1, {.key = "k"});
  add("next", {.key = "k"});
  close();
  sqlite::Database(file()).execute("UPDATE runs SET key = x'6c' WHERE count = 4");
  open();
  EXPECT_THAT(payloads(jobs().list(queue, JobState::kBehindKey, {}, kAll, now).jobs),
              ElementsAre("next"));
  EXPECT_FALSE(jobs().claim_job(queue, 3, now));
  EXPECT_EQ(drain(), 2);
  EXPECT_EQ(store->damaged_count(), 4);
  close();
  EXPECT_EQ(sqlite::Database(file()).ask("SELECT count(*) FROM job_keys"), 0);
}

TEST_F(StoreFiles, ADamagedSharedMessageIsSetAsideForEachJobButCopiedOnce) {
  const std::vector<QueueId> queues = create_queues(3);
  add_shared(std::string(100'000, 'b'), queues);
  close();
  flip_bit(read_file(file()).rfind("bbbb"));
  open();
  for (const QueueId each : queues) EXPECT_TRUE(jobs().claim(each, kAll, now).jobs.empty());
  EXPECT_EQ(store->damaged_count(), 3);
  close();
  sqlite::Database database(file());
  EXPECT_EQ(database.ask("SELECT count(*) FROM damaged WHERE length(record) > 100000"), 1);
  EXPECT_EQ(database.ask("SELECT count(*) FROM shared_messages"), 0);
}

TEST_F(StoreFiles, ADamagedReferenceSparesTheOtherJobsAndLeaksNothing) {
  add_shared(std::string(100'000, 'b'), {queue, queue, queue});
  close();
  sqlite::Database(file()).execute(
      "UPDATE job_messages SET records = CAST('X' || substr(records, 2) AS BLOB)");
  open();
  EXPECT_EQ(drain(), 2);
  EXPECT_EQ(store->damaged_count(), 1);
  close();
  EXPECT_EQ(sqlite::Database(file()).ask("SELECT count(*) FROM shared_messages"), 0);
}

TEST_F(StoreFiles, ADamagedValueKeyOrExpiryIsSetAside) {
  store->sessions().put(0, {"damaged", "SECRET", now + std::chrono::hours(1)});
  store->sessions().put(0, {"sound", "value"});
  close();
  const std::string whole = read_file(file());
  for (const std::string change :
       {"record = substr(record, 2)", "key = x'61'", "expires = 1", "expires = NULL"}) {
    SCOPED_TRACE(change);
    put_back(whole);
    sqlite::Database(file()).execute("UPDATE sessions SET " + change + " WHERE id = 1");
    warnings.clear();
    open();
    tidy();
    EXPECT_FALSE(store->sessions().get(0, "damaged", now));
    EXPECT_EQ(store->sessions().scan(0, "", "", kAll, now).entries.size(), 1);
    EXPECT_THAT(warnings, ElementsAre(testing::AllOf(HasSubstr("sessions is damaged"),
                                                     testing::Not(HasSubstr("SECRET")))));
    close();
  }
}

TEST_F(StoreFiles, ADamagedNamespaceOrSettingIsRefused) {
  store->create_namespace("team");
  store->history().keep({"t"}, now);
  close();
  const std::string whole = read_file(file());
  for (const std::string change :
       {"queues SET namespace = 1", "queues SET settings = x'00'",
        "history_rules SET namespace = 1", "namespaces SET id = 2 WHERE id = 1"}) {
    put_back(whole);
    sqlite::Database(file()).execute("UPDATE " + change);
    expect_refused("of its table " + change.substr(0, change.find(' ')));
  }
}

TEST_F(StoreFiles, ARestoreKeepsValuesAndReusesNoLastingId) {
  store->retained().put(0, {"k", "retained"});
  store->sessions().put(0, {"k", "session"});
  const std::string copy = back_up();
  add("lost");
  const LastingId lost = claim().at(0).lasting_id;
  restore(copy);
  add("new");
  EXPECT_GT(claim().at(0).lasting_id, lost);
  EXPECT_EQ(store->retained().get(0, "k", now).value().value, "retained");
  EXPECT_EQ(store->sessions().get(0, "k", now).value().value, "session");
}

TEST_F(StoreFiles, DamageThatWouldHideJobsStopsTheStore) {
  add_many(3, 10);
  close();
  sqlite::Database(file()).execute("UPDATE runs SET count = 2");
  open();
  const StoreError error = error_of([&] { claim(); });
  EXPECT_EQ(error.kind(), StoreError::Kind::kUnknown);
  EXPECT_THAT(error.what(), HasSubstr("is damaged"));
}

TEST_F(StoreFiles, TheFilesStayWithinTheLimitAndShrinkAsJobsAreDone) {
  const std::size_t empty = disk_use();
  while (store->has_room(100 * 2100)) {
    add_many(100, 2100);
    store->commit();
    ASSERT_LE(disk_use(), options.max_disk);
  }
  EXPECT_GT(disk_use(), options.max_disk * 3 / 4);
  drain();
  tidy();
  EXPECT_LT(disk_use(), empty + kMiB);
}

TEST_F(StoreFiles, ALogThatOneCommitLengthenedIsCutBackWithoutAlarm) {
  const std::size_t usual = fs::file_size(file().string() + "-wal");
  add_many(1, 2 * usual);
  store->commit();
  EXPECT_GT(fs::file_size(file().string() + "-wal"), usual);
  add("small");
  store->commit();
  EXPECT_EQ(fs::file_size(file().string() + "-wal"), usual);
  EXPECT_EQ(drain(), 2);
}

TEST_F(StoreFiles, ABackupTakenUnderWritesRestoresAsOfOneCommit) {
  add_many(10'000, 1000, {.delay = std::chrono::hours(1)});
  std::unique_ptr<Backup> backup = store->start_backup();
  std::string copy;
  Strings expected;
  int step = 0;
  for (std::optional<std::string> piece = ""; piece; piece = backup->next(), ++step) {
    EXPECT_LE(piece->size(), 256 * core::kKiB);
    copy += *piece;
    // The copy is complete one call before its first bytes come.
    if (copy.empty()) expected = peek();
    add("job " + std::to_string(step));
    add("another");
    settle(claim(1));
    store->commit();
  }
  EXPECT_GT(expected.size(), 10'002) << "it was not copied in several steps";
  EXPECT_EQ(fingerprints().size(), 3) << "the scratch file is left";
  backup.reset();

  options.directory = scratch.path() / "restored";
  fs::create_directory(options.directory);
  write_file(file(), copy);
  EXPECT_EQ(
      sqlite::Database(file()).ask("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
  open();
  EXPECT_TRUE(peek() == expected);
}

TEST_F(StoreFiles, ABackupOfMemoryRestoresOnDisk) {
  store = sqlite::open_in_memory(0);
  create_queue();
  add_many(1000, 1000);
  restore(back_up());
  EXPECT_EQ(drain(), 1000);
  EXPECT_GT(store->history().newest(), 0) << "it was not known for a backup";
}

TEST_F(StoreFiles, ARestoreReusesNoSeqHoweverOftenItIsDone) {
  const std::uint64_t first = keep("a");
  keep("b");
  const std::string copy = back_up();
  std::uint64_t lost = keep("x");
  for (int i = 0; i < 2; ++i) {
    restore(copy);
    const std::uint64_t after_skip = store->history().newest();
    EXPECT_EQ(replay(first), "b!");
    const std::uint64_t next = keep("c");
    EXPECT_GT(next, lost);
    EXPECT_LT(next, 1ULL << 53U);
    close();
    open();
    EXPECT_EQ(replay(next), "") << "it is still taken for a backup";
    EXPECT_EQ(replay(lost), "refused");
    EXPECT_EQ(replay(after_skip), "c");
    EXPECT_EQ(replay(first), "b!c");
    EXPECT_EQ(replay(0), "abc");
    lost = next;
  }
  restore(back_up());
  keep("d");
  EXPECT_EQ(replay(first), "b!c!d");
}

TEST_F(StoreFiles, ThousandsOfStartsGiveNoGapAndTakeLittleRoom) {
  const std::uint64_t first = keep("a");
  close();
  const std::size_t before = disk_use();
  // All but the last of them as the rows that they would leave.
  sqlite::Database(file()).execute(
      "INSERT INTO history_skips SELECT value + 1000, value, 0 FROM history_state, (WITH RECURSIVE "
      "n(i) AS (VALUES (0) UNION ALL SELECT i + 1 FROM n LIMIT 10000) SELECT newest + 1000 * i AS "
      "value FROM n, history_state); UPDATE history_state SET newest = newest + 10000000");
  open();
  const std::uint64_t idle = store->history().newest();
  open();
  keep("b");
  EXPECT_EQ(replay(first), "b");
  EXPECT_EQ(replay(idle), "b");
  EXPECT_EQ(replay(first + 5'000'000), "b");
  EXPECT_EQ(replay(first + 5'000'001), "refused");
  EXPECT_LT(disk_use() - before, kMiB / 2);
}

TEST_F(StoreFiles, CopiesThatAreAheadOfTheClockStillShareNoSeq) {
  close();
  constexpr std::uint64_t kAhead = 1ULL << 52U;
  sqlite::Database(file()).execute("UPDATE history_state SET newest = " + std::to_string(kAhead));
  const std::string copy = read_file(file());
  open();
  const std::uint64_t lost = keep("x");
  EXPECT_GT(lost, kAhead);
  close();
  put_back(copy);
  open();
  EXPECT_NE(keep("a"), lost);
  EXPECT_EQ(replay(lost), "refused");
}

TEST_F(StoreFiles, AFlipInAPatternOrASettingIsRefusedUntilItIsCorrected) {
  jobs().bind(queue, "BOUND");
  store->history().keep({"KEPT"}, now);
  store->history().keep({"ended"}, now);
  store->history().forget("ended", now);
  jobs().drop_queue(jobs().create_queue({.name = "dropped"}));
  close();
  sqlite::Database(file()).execute("VACUUM");  // It leaves no stale copies.
  const std::string whole = read_file(file());
  // In the table, and in its index.
  for (const std::size_t offset : {whole.find("BOUND"), whole.rfind("BOUND"), whole.find("KEPT")}) {
    put_back(whole);
    flip_bit(offset);
    expect_refused("is damaged");
  }
  put_back(whole);
  sqlite::Database(file()).execute("UPDATE queues SET dead_letters = 1 WHERE id = 1");
  expect_refused("row 1 of its table queues");
  sqlite::Database(file()).execute("UPDATE queues SET checksum = NULL WHERE id = 1");
  open();
  close();
  sqlite::Database(file()).execute("UPDATE queues SET dead_letters = 2 WHERE id = 1");
  expect_refused("row 1 of its table queues");
}

TEST_F(StoreFiles, ABackupOfAnOlderFormatIsStillKnownForOne) {
  const std::string copy = back_up();
  const std::uint64_t lost = keep("x");
  options.later_formats = {{"CREATE TABLE later (x)"}};
  restore(copy);
  EXPECT_GT(keep("a"), lost);
}

TEST_F(StoreFiles, ABackupThatWouldFillTheDiskIsRefused) {
  options.free_space = [] { return 0; };
  open();
  const StoreError error = error_of([&] { store->start_backup()->next(); });
  EXPECT_EQ(error.kind(), StoreError::Kind::kUndone);
  EXPECT_THAT(error.what(), HasSubstr("no room"));
}

}  // namespace
}  // namespace holler::store
