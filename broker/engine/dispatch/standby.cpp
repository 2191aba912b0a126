#include "broker/engine/dispatch/standby.h"

#include <algorithm>
#include <vector>

#include "broker/engine/dispatch/auto_delete.h"
#include "broker/engine/dispatch/turns.h"

namespace holler::engine {
namespace {

// A broker cannot see whether another's consumers are busy, but only that a job is still there.
constexpr Duration kWaitForHigherPriority{100};

bool is_active_elsewhere(const Queue& queue) {
  return queue.store().call(
      [&](store::Store& store) { return store.sharing()->usage(queue.id).is_exclusive; });
}

}  // namespace

bool try_to_activate(Queue& queue) {
  if (!queue.spec().has_single_active_consumer || !queue.store().is_shared() ||
      queue.has_active_consumer) {
    return true;
  }
  // A first look without the lock spares other brokers the wait.
  if (queue.consumers.empty() || is_active_elsewhere(queue)) return false;
  queue.store().lock_out_others();
  if (is_active_elsewhere(queue) || queue.consumers.empty()) return false;
  queue.has_active_consumer = true;
  report_usage_soon(queue);
  return true;
}

std::optional<std::int32_t> outranking_priority(Queue& queue, const Workers& workers) {
  if (!queue.store().is_shared() || queue.spec().has_single_active_consumer ||
      queue.consumers.empty()) {
    return std::nullopt;
  }
  const std::int32_t lowest = queue.consumers.back()->priority;
  std::optional<std::int32_t> highest = workers.priorities().highest_elsewhere(queue.name);
  // Brokers do not announce the default.
  if (!highest && lowest < 0 && count_other_consumers(queue) > 0) highest = 0;
  return highest > lowest ? highest : std::nullopt;
}

std::size_t count_leftovers(Queue& queue, Amount most) {
  const Time now = queue.lane->now;
  const std::vector<Job> next = queue.store().peek(queue.id, most);
  const auto is_left = [&](const Job& job) {
    return job.state == JobState::kReady && job.joined + kWaitForHigherPriority <= now;
  };
  if (!next.empty()) {
    queue.hints.next_due = std::min(queue.hints.next_due, now + kWaitForHigherPriority);
  }
  return static_cast<std::size_t>(std::ranges::find_if_not(next, is_left) - next.begin());
}

}  // namespace holler::engine
