#include <cstdlib>

#include "broker/store/sqlite/database.h"
#include "broker/store/sqlite/files/raw_file.h"
#include "broker/store/sqlite/open.h"
#include "tests/store/fixture.h"
#include "tests/store/model.h"
#include "tests/store/sqlite/faulty_disk.h"

namespace holler::store {
namespace {

using core::kMiB;
using sqlite::FaultyDisk;
using testing::HasSubstr;
using Action = Settlement::Action;

// One round: a new store loses power five times, at any moment from its making to its closing.
void crash_round(unsigned seed) {
  const ScratchDirectory scratch;
  FaultyDisk disk(seed);
  // A small store has a short log, and so many checkpoints.
  const sqlite::Options options{
      .directory = scratch.path(), .max_disk = 4 * kMiB, .vfs = FaultyDisk::kName};
  ModelDriver driver(seed);
  std::mt19937 random(seed);
  const auto check = [&](Store& store) {
    driver.recover(store);
    driver.expect_same(store);
    EXPECT_EQ(store.damaged_count(), 0);
  };
  for (int crash = 0; crash < 5; ++crash) {
    disk.cut_power_after(random() % (random() % 4 == 0 ? 80 : 1500));
    try {
      while (disk.has_power()) {
        const std::unique_ptr<Store> store = sqlite::open_on_disk(options);
        check(*store);
        for (auto groups = random() % 60; groups > 0; --groups) {
          driver.change(*store);
          driver.commit(*store);
        }
      }
    } catch (const StoreError& error) {
      ASSERT_FALSE(disk.has_power()) << error.what();
    }
    disk.restore_power();
  }
  check(*sqlite::open_on_disk(options));
}

TEST(PowerCut, LosesNothingThatWasCommitted) {
  const char* setting = std::getenv("HOLLER_CRASH_ROUNDS");
  const unsigned long rounds = setting == nullptr ? 8 : std::stoul(setting);
  for (unsigned seed = 0; seed < rounds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    crash_round(seed);
  }
}

TEST(PowerCut, AtEveryMomentOfTheFirstTwoStartsLeavesAStoreThatOpens) {
  bool is_cut = true;
  for (unsigned moment = 0; is_cut; ++moment) {
    SCOPED_TRACE(moment);
    const ScratchDirectory scratch;
    FaultyDisk disk(moment);
    const sqlite::Options options{
        .directory = scratch.path(), .max_disk = kMiB, .vfs = FaultyDisk::kName};
    // Twice, so that the second cut meets the recovery from the first.
    for (const unsigned operations : {moment, moment % 23}) {
      disk.cut_power_after(operations);
      try {
        sqlite::open_on_disk(options);
        sqlite::open_on_disk(options);
      } catch (const StoreError& error) {
        ASSERT_FALSE(disk.has_power()) << error.what();
      }
      is_cut &= operations != moment || !disk.has_power();
      disk.restore_power();
    }
    EXPECT_EQ(sqlite::open_on_disk(options)->damaged_count(), 0);
  }
}

// A store that the broker of that format has left, with its write-ahead log in use.
void make_old_store(const sqlite::Options& options, int format) {
  const auto dump = std::filesystem::path(FORMAT_1_PATH)
                        .replace_filename("format_" + std::to_string(format) + ".sql");
  sqlite::Database database(options.directory / sqlite::kStoreFile,
                            std::make_unique<sqlite::CoalescingVfs>(options.vfs));
  database.execute(read_file(dump) +
                   "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; "
                   "PRAGMA synchronous = FULL; UPDATE publish_ids SET until = until + 1");
  database.keep_log_at_close(true);
}

TEST(PowerCut, AtAnyMomentOfAnUpgradeLeavesTheStoreWhole) {
  for (const int format : {1, 2}) {
    bool is_cut = true;
    for (unsigned moment = 0; is_cut && !HasFailure(); moment += 3) {
      SCOPED_TRACE(testing::PrintToString(std::pair(format, moment)));
      const ScratchDirectory scratch;
      FaultyDisk disk(moment);
      const sqlite::Options options{
          .directory = scratch.path(), .max_disk = kMiB, .vfs = FaultyDisk::kName};
      make_old_store(options, format);
      disk.cut_power_after(moment);
      try {
        sqlite::open_on_disk(options);
      } catch (const StoreError& error) {
        ASSERT_FALSE(disk.has_power()) << error.what();
      }
      is_cut = !disk.has_power();
      disk.restore_power();
      const std::unique_ptr<Store> store = sqlite::open_on_disk(options);
      EXPECT_EQ(store->jobs().queues().size(), 3);
      EXPECT_EQ(store->jobs().peek(2, kAll, kStart).size(), 8);
      // Only the log had this change.
      EXPECT_TRUE(store->jobs().remembers("publish-1", kStart + std::chrono::minutes(10)));
    }
  }
}

class DiskFault : public StoreFixture {
 protected:
  void SetUp() override {
    open();
    create_queue();
    store->commit();
  }
  void TearDown() override { store.reset(); }

  void open() { store = sqlite::open_on_disk(options); }
  void cut_power() {
    disk.cut_power_after(0);
    store.reset();
    disk.restore_power();
  }
  void crash() {
    cut_power();
    open();
  }

  FaultyDisk disk;
  std::size_t free_space = 1024 * kMiB;
  sqlite::Options options{.directory = scratch.path(),
                          .max_disk = 64 * kMiB,
                          .vfs = FaultyDisk::kName,
                          .free_space = [this] { return disk.full ? 0 : free_space; }};
};

// Without this, the test above could pass on a disk that lost nothing.
TEST_F(DiskFault, ThePowerCutLosesWhatWasNotSynced) {
  int lost = 0;
  for (int i = 0; i < 10; ++i) {
    const std::uint64_t before = jobs().size(queue);
    add("job");
    disk.syncs_lie = true;
    store->commit();
    disk.syncs_lie = false;
    cut_power();
    // The loss is known whenever the write to the state file happened to reach the disk.
    const bool is_noticed = !sqlite::accept_loss(options).empty();
    open();
    const bool is_lost = jobs().size(queue) == before;
    EXPECT_TRUE(is_lost || !is_noticed);
    if (is_lost) ++lost;
  }
  EXPECT_GT(lost, 0);
}

TEST_F(DiskFault, WhatIsFoundAfterAKillSurvivesAPowerCut) {
  for (std::uint64_t size = 1; size <= 10; ++size) {
    disk.syncs_lie = true;
    add("written, and killed before the sync");
    store->commit();
    disk.cut_power_after(0);
    store.reset();
    disk.cut_power_after(SIZE_MAX);
    disk.syncs_lie = false;
    open();
    crash();
    ASSERT_EQ(jobs().size(queue), size);
  }
}

TEST_F(DiskFault, ACommitCostsOneSyncAndAnIdleOneNone) {
  const std::size_t before = disk.syncs;
  add_many(100, 100);
  store->commit();
  EXPECT_EQ(disk.syncs, before + 1);
  EXPECT_EQ(peek().size(), 100);
  EXPECT_EQ(counts().waiting, 100);
  tidy();
  EXPECT_EQ(disk.syncs, before + 1);
}

TEST_F(DiskFault, ALargeMessageIsWrittenOnce) {
  const QueueId dead = jobs().create_queue({.name = "dead"});
  add_many(1, 5 * kMiB);
  store->commit();
  const std::size_t before = disk.bytes_written;
  for (const Action action : {Action::kRetry, Action::kReturn, Action::kMove}) {
    const std::vector<Job> held = claim();
    store->commit();
    settle(held, {.action = action, .to = dead});
    store->commit();
  }
  EXPECT_EQ(jobs().size(dead), 1);
  EXPECT_LT(disk.bytes_written - before, kMiB / 4);
}

TEST_F(DiskFault, AMessageForAThousandQueuesIsWrittenOnce) {
  const std::vector<QueueId> queues = create_queues(1000);
  store->commit();
  const std::size_t before = disk.bytes_written;
  add_shared(std::string(kMiB, 'x'), queues);
  store->commit();
  EXPECT_LT(disk.bytes_written - before, kMiB * 3 / 2);
  crash();
  queue = queues.back();
  EXPECT_EQ(claim().at(0).message.payload.size(), kMiB);
}

TEST_F(DiskFault, RoomEndsBeforeTheDiskIsFull) {
  free_space = kMiB;
  tidy();
  EXPECT_FALSE(store->has_room(1));
  free_space = 80 * kMiB;
  tidy();
  std::size_t bytes = 0;
  for (; store->has_room(kMiB); bytes += kMiB) add_many(1, kMiB);
  EXPECT_GT(bytes, 0);
  EXPECT_LT(2 * bytes, free_space);
}

TEST_F(DiskFault, QueuesDrainOnAFullDiskAndFillAgainWhenItHasRoom) {
  const QueueId dead = jobs().create_queue({.name = "dead"});
  for (int i = 0; i < 20; ++i) {
    add_many(1000, 1000);
    add("keyed", {.key = "k"});
    store->commit();
  }
  disk.full = true;
  tidy();
  EXPECT_FALSE(store->has_room(1));
  // Settling every other job makes the store grow, though nothing is added.
  const std::vector<Job> held = claim(4000);
  for (std::size_t i = 0; i < held.size(); ++i) {
    settle({held[i]}, {.action = i % 2 == 0 ? Action::kRetry : Action::kMove, .to = dead});
    if (i % 500 == 0) store->commit();
  }
  EXPECT_EQ(drain(), 18'020);
  while (jobs().purge(dead, jobs().mark(), 500) > 0) store->commit();
  tidy();
  EXPECT_EQ(jobs().size(dead), 0);
  EXPECT_FALSE(store->has_room(1));

  disk.full = false;
  tidy();
  EXPECT_TRUE(store->has_room(kMiB));
  add("after");
  store->commit();
  crash();
  EXPECT_EQ(peek(), Strings{"after"});
}

TEST_F(DiskFault, AStoreThatWasClosedOpensAndDrainsOnAFullDisk) {
  add_many(2000, 1000);
  claim(10);
  store->commit();
  store.reset();
  disk.full = true;
  open();
  EXPECT_FALSE(store->has_room(1));
  EXPECT_EQ(drain(), 2000);
  store.reset();
  open();
  EXPECT_EQ(jobs().size(queue), 0);
}

TEST_F(DiskFault, AStoreOfFormatOneIsUpgradedAndDrainsOnAFullDisk) {
  store.reset();
  options.directory /= "old";
  const std::string file = options.directory / sqlite::kStoreFile;
  sqlite::Database(file, std::make_unique<sqlite::CoalescingVfs>(options.vfs))
      .execute(read_file(FORMAT_1_PATH) +
               "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL");
  // The reserve, as a broker leaves it.
  for (const auto& [name, bytes] : {std::pair(file, kMiB), std::pair(file + "-wal", 8 * kMiB)}) {
    sqlite::RawFile reserved(name, options.vfs, sqlite::RawFile::Access::kCreate);
    reserved.write(reserved.size(), std::string(bytes, '\0'));
    reserved.sync();
  }
  disk.full = true;
  open();
  queue = jobs().queues().at(1).id;
  EXPECT_EQ(drain(), 6);
  crash();
  EXPECT_EQ(counts(), Counts{.delayed = 2});

  const std::filesystem::path state = options.directory / "holler.state";
  EXPECT_FALSE(sqlite::RawFile::has_bytes(state, options.vfs));
  disk.full = false;
  tidy();
  EXPECT_TRUE(sqlite::RawFile::has_bytes(state, options.vfs));
}

TEST_F(DiskFault, AStateFileThatCannotBeOverwrittenStopsNothing) {
  add_many(10, 1000);
  store->commit();
  store.reset();
  disk.unwritable = scratch.path() / "holler.state";
  open();
  EXPECT_EQ(drain(), 10);
  store.reset();
  open();
  EXPECT_EQ(jobs().size(queue), 0);
}

TEST_F(DiskFault, WhatAFullDiskRefusesIsUndone) {
  add("before");
  const std::vector<Job> held = claim();
  store->commit();
  disk.full = true;
  // The first would fit in the log but not in the main file, and the second in neither.
  for (const std::size_t mebibytes : {4U, 40U}) {
    const StoreError error = error_of([&] {
      add_many(mebibytes, kMiB);
      store->commit();
    });
    EXPECT_EQ(error.kind(), StoreError::Kind::kUndone);
    EXPECT_THAT(error.what(), HasSubstr("the disk is full"));
    store->rollback();
    EXPECT_EQ(counts(), Counts{.held = 1});
  }
  settle(held, {.action = Settlement::Action::kRetry});
  EXPECT_EQ(drain(), 1);
  crash();
  EXPECT_EQ(jobs().size(queue), 0);
}

TEST_F(DiskFault, NothingIsConfirmedAfterASyncHasFailed) {
  add("confirmed");
  store->commit();
  disk.syncs_fail = true;
  add("unknown");
  EXPECT_EQ(error_of([&] { store->commit(); }).kind(), StoreError::Kind::kUnknown);
  disk.syncs_fail = false;
  store->rollback();
  EXPECT_EQ(error_of([&] { add("later"); }).kind(), StoreError::Kind::kUnknown);
  EXPECT_EQ(error_of([&] { store->commit(); }).kind(), StoreError::Kind::kUnknown);
  crash();
  EXPECT_THAT(peek(), testing::AnyOf(Strings{"confirmed"}, Strings{"confirmed", "unknown"}));
}

}  // namespace
}  // namespace holler::store
