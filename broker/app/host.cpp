#include "broker/app/host.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "broker/core/text.h"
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
  std::optional<std::size_t> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "id:controllers:path", with no controllers in version 2.
    std::string_view path = line;
    core::take_until(path, ':');
    const std::string controllers(core::take_until(path, ':'));
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    while (!path.empty()) {
      group /= core::take_until(path, '/');
      if (const auto quota = quota_in(group))
        tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

std::size_t usable_cpus() {
  const std::size_t cpus = platform::allowed_cpus();
  return std::max<std::size_t>(std::min(cpus, cpu_quota("/").value_or(cpus)), 1);
}

}  // namespace holler::app
