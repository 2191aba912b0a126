#include "broker/app/settings/memory_plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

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

class MemoryPlanner {
 public:
  MemoryPlanner(std::size_t limit, const std::function<bool(std::string_view)>& is_given,
                Options& options)
      : limit_(limit), is_given_(is_given), options_(options) {}

  void plan() {
    if (!is_given_("max_memory")) choose_budget();
    choose_connections();
    if (!choices_.empty()) {
      options_.notes.push_back(
          fmt::format("memory is limited to {}, of which {}, so it runs with {}",
                      rounded_size(limit_), reservation(), fmt::join(choices_, " ")));
    }
    warn_if_over_limit();
  }

 private:
  // The other half is for connections, and for the kernel's socket buffers and file cache.
  void choose_budget() {
    std::size_t budget = std::max(available_ / 2 / kMiB * kMiB, kMinBudget);
    // A configured payload limit must not become invalid because of the container's limit.
    if (is_given_("max_payload")) {
      budget = std::max(budget, limits_.max_payload * kMemoryPerPayload);
    }
    lower("max_memory", limits_.max_memory, budget, core::format_size);
    lower("max_payload", limits_.max_payload, budget / kMemoryPerPayload, core::format_size);
    lower("max_backlog", limits_.max_backlog, budget / kMemoryPerBacklog, core::format_size);
  }

  void choose_connections() {
    // A configured budget that takes all the memory gets a warning, but must still leave room for
    // connections.
    const std::size_t room = std::max(remaining(available_, limits_.max_memory), available_ / 8);
    const std::size_t each = options_.tls.ports.empty() ? kConnectionMemory : kTlsConnectionMemory;
    lower("max_connections", options_.settings.max_connections,
          std::max(room / each, kMinConnections),
          [](std::size_t count) { return std::to_string(count); });
  }

  void lower(std::string_view key, std::size_t& value, std::size_t max,
             std::string (*show)(std::size_t)) {
    if (is_given_(key)) return;
    options_.fitted.emplace_back(key);
    if (value <= max) return;
    value = max;
    choices_.push_back(fmt::format("{} {}", flag_for(key), show(value)));
  }

  void warn_if_over_limit() {
    if (limits_.max_memory <= available_) return;
    std::string advice = "raise the limit";
    if (available_ >= kMinBudget) {
      advice += is_given_("max_memory") ? ", or lower --max-memory" : ", or lower --max-payload";
    } else {
      advice += " to " + rounded_size(reserved_ + kProgramMemory) + " or more";
    }
    options_.warnings.push_back(fmt::format(
        "a budget of {} does not fit in the memory limit of {}, of which {}, so the kernel may "
        "kill the broker; {}",
        core::format_size(limits_.max_memory), rounded_size(limit_), reservation(), advice));
  }

  std::string reservation() const {
    return fmt::format("the program{} {}",
                       has_passwords_ ? " and checking a password take" : " takes",
                       core::format_size(reserved_));
  }

  const std::size_t limit_;
  const std::function<bool(std::string_view)>& is_given_;
  Options& options_;
  core::Limits& limits_ = options_.settings.limits;
  const bool has_passwords_ =
      std::ranges::any_of(options_.settings.access.users,
                          [](const core::User& user) { return !user.password_hash.empty(); });
  const std::size_t reserved_ = kProgramMemory + (has_passwords_ ? kPasswordMemory : 0);
  const std::size_t available_ = remaining(limit_, reserved_);
  std::vector<std::string> choices_;
};

}  // namespace

void fit_to_memory_limit(std::size_t limit, const std::function<bool(std::string_view)>& is_given,
                         Options& options) {
  MemoryPlanner(limit, is_given, options).plan();
}

}  // namespace holler::app
