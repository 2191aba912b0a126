#include "broker/app/host.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <string>

#include "broker/core/text/text.h"
#include "client/common/platform.h"

namespace holler::app {
namespace {

// Version 2 writes "max" for no quota, and version 1 writes -1.
std::optional<std::size_t> quota_in(const std::filesystem::path& group) {
  long quota = 0;
  long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<std::size_t>((quota + period - 1) / period);
}

std::optional<std::size_t> tighter(std::optional<std::size_t> a, std::optional<std::size_t> b) {
  if (a && b) return std::min(*a, *b);
  return a ? a : b;
}

// Version 2 writes "max" for no limit, and version 1 a number near 2^63. Beyond memory.high the
// kernel does not kill the process, but slows it almost to a stop.
std::optional<std::size_t> memory_limit_in(const std::filesystem::path& group) {
  constexpr std::size_t kUnlimited = SIZE_MAX / 4;
  std::optional<std::size_t> tightest;
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    std::size_t bytes = 0;
    if (std::ifstream(group / file) >> bytes && bytes < kUnlimited) {
      tightest = tighter(tightest, bytes);
    }
  }
  return tightest;
}

// The lowest limit on the process's control group or on one above it.
std::optional<std::size_t> tightest_limit(
    const std::filesystem::path& root, const std::string& controller,
    std::optional<std::size_t> (*limit_in)(const std::filesystem::path&)) {
  std::optional<std::size_t> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "id:controllers:path", with no controllers in version 2.
    std::string_view path = line;
    core::take_until(path, ':');
    const std::string controllers(core::take_until(path, ':'));
    const bool has_it = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!controllers.empty() && !has_it) continue;
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    while (!path.empty()) {
      group /= core::take_until(path, '/');
      tightest = tighter(tightest, limit_in(group));
    }
  }
  return tightest;
}

}  // namespace

void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::filesystem::path default_data_directory() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::filesystem::path(value == nullptr ? "" : value);
  };
  // The XDG specification says to ignore a relative path.
  if (const auto state = variable("XDG_STATE_HOME"); state.is_absolute()) return state / "holler";
  const auto home = variable("HOME");
  return home.empty() ? home : home / ".local/state/holler";
}

std::optional<std::size_t> cpu_quota(const std::filesystem::path& root) {
  return tightest_limit(root, "cpu", quota_in);
}

std::optional<std::size_t> memory_limit(const std::filesystem::path& root) {
  return tightest_limit(root, "memory", memory_limit_in);
}

std::size_t usable_cpus() {
  const std::size_t cpus = platform::allowed_cpus();
  return std::max<std::size_t>(std::min(cpus, cpu_quota("/").value_or(cpus)), 1);
}

}  // namespace holler::app
