#include "broker/engine/dispatch/standby.h"

#include <algorithm>
#include <vector>

#include "broker/engine/dispatch/auto_delete.h"
#include "broker/engine/dispatch/turns.h"

namespace holler::engine {
namespace {

// A broker cannot see whether another's consumers are busy, but only that a job is still there.
constexpr Duration kWaitForHigherPriority{100};

// Also until the jobs of a broker that has died are back, as later ones would overtake them.
bool is_active_elsewhere(const Queue& queue) {
  return queue.store().call([&](store::Store& store) {
    const auto usage = store.sharing()->usage(queue.id);
    return usage.is_exclusive ||
           (usage.has_lost_broker &&
            store.jobs().counts(queue.id, queue.lane->now).held > queue.held_count);
  });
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
  auto [highest, announced] = workers.priorities().elsewhere({queue.ns(), queue.name});
  // Brokers do not announce the default.
  if (highest < 0 && lowest < 0 && count_other_consumers(queue) > announced) highest = 0;
  return highest > lowest ? std::optional(highest) : std::nullopt;
}

std::size_t count_leftovers(Queue& queue, Amount most) {
  const Time now = queue.lane->now;
  const std::vector<Job> next = queue.store().peek(queue.id, most);
  const auto is_left = [&](const Job& job) {
    return job.state == JobState::kReady && job.joined + kWaitForHigherPriority <= now;
  };
  const auto kept = std::ranges::find_if_not(next, is_left);
  if (!next.empty()) {
    const Time ready = next.front().state == JobState::kReady ? now : queue.next_end_of_delay();
    if (ready != Time::max()) {
      queue.hints.next_due = std::min(queue.hints.next_due, ready + kWaitForHigherPriority);
    }
  }
  return static_cast<std::size_t>(kept - next.begin());
}

}  // namespace holler::engine
