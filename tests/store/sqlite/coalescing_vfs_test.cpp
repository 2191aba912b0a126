#include "broker/store/sqlite/files/coalescing_vfs.h"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "tests/store/sqlite/faulty_disk.h"

namespace holler::sqlite {
namespace {

class Coalescing : public testing::Test {
 protected:
  void SetUp() override {
    sqlite3_vfs* found = sqlite3_vfs_find(vfs.name());
    memory.resize(static_cast<std::size_t>(found->szOsFile));
    ASSERT_EQ(found->xOpen(found, "file", file(), SQLITE_OPEN_WAL | SQLITE_OPEN_CREATE, nullptr),
              SQLITE_OK);
  }
  void TearDown() override { EXPECT_EQ(file()->pMethods->xClose(file()), SQLITE_OK); }

  sqlite3_file* file() { return reinterpret_cast<sqlite3_file*>(memory.data()); }
  int write(std::size_t offset, const std::string& bytes) {
    return file()->pMethods->xWrite(file(), bytes.data(), static_cast<int>(bytes.size()),
                                    static_cast<sqlite3_int64>(offset));
  }
  std::string read(std::size_t offset, std::size_t count) {
    std::string bytes(count, '?');
    file()->pMethods->xRead(file(), bytes.data(), static_cast<int>(count),
                            static_cast<sqlite3_int64>(offset));
    return bytes;
  }
  sqlite3_int64 size() {
    sqlite3_int64 bytes = -1;
    file()->pMethods->xFileSize(file(), &bytes);
    return bytes;
  }
  int sync() { return file()->pMethods->xSync(file(), SQLITE_SYNC_FULL); }

  FaultyDisk disk;
  CoalescingVfs vfs{FaultyDisk::kName};
  std::vector<std::max_align_t> memory;
};

TEST_F(Coalescing, AHundredPagesTakeAFewWrites) {
  disk.cut_power_after(8);
  for (std::size_t page = 0; page < 100; ++page) {
    ASSERT_EQ(write(page * 4096, std::string(4096, 'x')), SQLITE_OK);
  }
  EXPECT_EQ(sync(), SQLITE_OK);
  EXPECT_EQ(disk.bytes_written, 100 * 4096);
}

TEST_F(Coalescing, AWriteThatFailsLateFailsTheSyncAndIsNeverRepeated) {
  disk.full = true;
  ASSERT_EQ(write(0, "refused"), SQLITE_OK);
  // SQLite ignores what this returns, so it must not be where the failure goes.
  file()->pMethods->xFileControl(file(), SQLITE_FCNTL_CKPT_DONE, nullptr);
  EXPECT_EQ(sync(), SQLITE_FULL);
  EXPECT_EQ(disk.syncs, 0);

  disk.full = false;
  EXPECT_EQ(sync(), SQLITE_OK);
  EXPECT_EQ(size(), 0);
}

TEST_F(Coalescing, AWriteFailsOnlyIfTheFileLacksItsBytes) {
  ASSERT_EQ(write(0, "old frame"), SQLITE_OK);
  ASSERT_EQ(sync(), SQLITE_OK);
  disk.unwritable = "file";
  ASSERT_EQ(write(4, "frame"), SQLITE_OK);
  EXPECT_EQ(sync(), SQLITE_OK);
  ASSERT_EQ(write(0, "new frame"), SQLITE_OK);
  EXPECT_EQ(sync(), SQLITE_FULL);
}

TEST_F(Coalescing, BehavesAsAPlainFile) {
  std::mt19937 random(1);
  std::string expected;
  std::size_t end = 0;
  for (int step = 0; step < 2000; ++step) {
    const std::size_t offset = random() % 3 == 0 ? random() % 300'000 : end % 300'000;
    const std::size_t count = 1 + random() % (random() % 20 == 0 ? 100'000 : 5000);
    const auto choice = random() % 10;
    if (choice == 0) {
      expected.resize(offset);
      ASSERT_EQ(file()->pMethods->xTruncate(file(), static_cast<sqlite3_int64>(offset)), SQLITE_OK);
    } else if (choice < 4) {
      const std::size_t from = offset - std::min(offset, random() % 8000);
      std::string part = expected.substr(std::min(from, expected.size()), count);
      part.resize(count);
      ASSERT_TRUE(read(from, count) == part) << step;
    } else {
      end = offset + count;
      const std::string bytes(count, static_cast<char>(step));
      expected.resize(std::max(expected.size(), end));
      expected.replace(offset, count, bytes);
      ASSERT_EQ(write(offset, bytes), SQLITE_OK);
    }
    ASSERT_EQ(size(), std::ssize(expected)) << step;
  }
}

}  // namespace
}  // namespace holler::sqlite
