#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

// What the machine allows this process.
namespace holler::app {

// Lifts the soft limit to the hard one. Nothing is sized by it, so a huge limit costs nothing.
void raise_descriptor_limit();

// `holler` under the XDG state directory; empty if there is no home.
std::filesystem::path default_data_directory();

// The smaller of what the affinity mask and the cgroup's quota allow.
std::size_t usable_cpus();

// The tightest CPU quota on the process's cgroup or its ancestors, rounded up. `root` is "/" except
// in tests.
std::optional<std::size_t> cpu_quota(const std::filesystem::path& root);

// The same for memory, in bytes.
std::optional<std::size_t> memory_limit(const std::filesystem::path& root);

}  // namespace holler::app
