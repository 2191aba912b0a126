#include "broker/app/settings/memory_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "broker/app/settings/table.h"

namespace holler::app {
namespace {

using core::kKiB;
using core::kMiB;

constexpr std::size_t kProgramMemory = 32 * kMiB;   // Its code, stacks and SQLite's cache.
constexpr std::size_t kPasswordMemory = 64 * kMiB;  // Argon2id, for one login at a time.
constexpr std::size_t kMinBudget = 4 * kMiB;
// So that a slow subscriber meets its own limit before the share for all backlogs is full.
constexpr std::size_t kMemoryPerBacklog = 16;
// With what the kernel holds for an idle socket.
constexpr std::size_t kConnectionMemory = 8 * kKiB;
constexpr std::size_t kTlsConnectionMemory = 28 * kKiB;
constexpr std::size_t kMinConnections = 64;

std::size_t remaining(std::size_t whole, std::size_t used) { return whole - std::min(whole, used); }

// Rounds down to MiB, since a limit in decimal units, such as Kubernetes' 200M, would print in
// bytes.
std::string rounded_size(std::size_t bytes) { return core::format_size(bytes / kMiB * kMiB); }

// `reservation` says what the program itself takes of `limit`.
std::string over_limit_warning(std::size_t budget, std::size_t limit, std::size_t reserved,
                               const std::string& reservation, bool is_budget_given) {
  std::string advice = "raise the limit";
  if (remaining(limit, reserved) >= kMinBudget) {
    advice += is_budget_given ? ", or lower --max-memory" : ", or lower --max-payload";
  } else {
    advice += " to " + rounded_size(reserved + kProgramMemory) + " or more";
  }
  return fmt::format(
      "a budget of {} does not fit in the memory limit of {}, of which {}, so the kernel may "
      "kill the broker; {}",
      core::format_size(budget), rounded_size(limit), reservation, advice);
}

}  // namespace

void fit_to_memory_limit(std::size_t limit, const std::function<bool(std::string_view)>& is_given,
                         Options& options) {
  core::Limits& limits = options.settings.limits;
  const bool has_passwords = options.settings.access.has_passwords();
  const std::size_t reserved = kProgramMemory + (has_passwords ? kPasswordMemory : 0);
  const std::size_t available = remaining(limit, reserved);
  std::vector<std::string> chosen_flags;
  const auto lower = [&](std::string_view key, std::size_t& value, std::size_t max, auto show) {
    if (is_given(key)) return;
    options.fitted_keys.emplace_back(key);
    if (value <= max) return;
    value = max;
    chosen_flags.push_back(fmt::format("{} {}", flag_for(key), show(value)));
  };

  if (!is_given("max_memory")) {
    // The other half is for connections, and for the kernel's socket buffers and file cache.
    std::size_t budget = std::max(available / 2 / kMiB * kMiB, kMinBudget);
    // A configured payload limit must not become invalid because of the container's limit.
    if (is_given("max_payload")) budget = std::max(budget, limits.max_payload * kMemoryPerPayload);
    lower("max_memory", limits.max_memory, budget, core::format_size);
    lower("max_payload", limits.max_payload, budget / kMemoryPerPayload, core::format_size);
    lower("max_backlog", limits.max_backlog, budget / kMemoryPerBacklog, core::format_size);
  }
  // A configured budget that takes all the memory gets a warning, but must still leave room for
  // connections.
  const std::size_t room = std::max(remaining(available, limits.max_memory), available / 8);
  const std::size_t each = options.tls.ports.empty() ? kConnectionMemory : kTlsConnectionMemory;
  lower("max_connections", options.settings.max_connections, std::max(room / each, kMinConnections),
        std::identity());

  const std::string reservation =
      fmt::format("the program{} {}", has_passwords ? " and checking a password take" : " takes",
                  core::format_size(reserved));
  if (!chosen_flags.empty()) {
    options.notes.push_back(fmt::format("memory is limited to {}, of which {}, so it runs with {}",
                                        rounded_size(limit), reservation,
                                        fmt::join(chosen_flags, " ")));
  }
  if (limits.max_memory > available) {
    options.warnings.push_back(over_limit_warning(limits.max_memory, limit, reserved, reservation,
                                                  is_given("max_memory")));
  }
}

}  // namespace holler::app
