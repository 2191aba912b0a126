#include "broker/app/host.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

namespace holler::app {
namespace {

class CpuQuota : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }
  void write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }
  std::filesystem::path root = testing::TempDir() + "cgroup" + std::to_string(::getpid());
};

TEST_F(CpuQuota, TakesTheTightestOfTheAncestorsRoundedUp) {
  write("proc/self/cgroup", "0::/a/b\n");
  write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  write("sys/fs/cgroup/a/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota(root), 3);
}

TEST_F(CpuQuota, ReadsVersionOneInsideAContainer) {
  write("proc/self/cgroup", "5:cpuset:/docker/x\n4:cpu,cpuacct:/docker/x\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(root), std::nullopt);
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cpu_quota(root), 1);
}

using MemoryLimit = CpuQuota;

TEST_F(MemoryLimit, TakesTheTightestMaxOrHighOfTheAncestors) {
  EXPECT_EQ(memory_limit(root), std::nullopt);
  write("proc/self/cgroup", "0::/a/b\n");
  write("sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(memory_limit(root), std::nullopt);
  write("sys/fs/cgroup/memory.max", "3000\n");
  write("sys/fs/cgroup/a/memory.max", "4000\n");
  EXPECT_EQ(memory_limit(root), 3000);
  write("sys/fs/cgroup/a/b/memory.high", "2000\n");
  EXPECT_EQ(memory_limit(root), 2000);
}

TEST_F(MemoryLimit, ReadsVersionOneInsideAContainer) {
  write("proc/self/cgroup", "5:memory:/docker/x\n4:cpu,cpuacct:/docker/x\n0::/\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(memory_limit(root), std::nullopt);
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "134217728\n");
  EXPECT_EQ(memory_limit(root), 134217728);
}

}  // namespace
}  // namespace holler::app
